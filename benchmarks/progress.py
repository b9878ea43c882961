"""Compare reading the steps and losses of the longest log that is kept with only splitting it into lines."""

import random
import time
from collections.abc import Callable

from benchmarks.measuring import show
from harness.model.logs import KEPT_AT_EACH_END
from harness.runner.checks.progress import read_progress

generator = random.Random(1)
LINES: dict[str, Callable[[int], str]] = {
    "plain steps": lambda step: f"I0302 10:00:00 trainer.py:88] step {step}: loss {generator.random():.6f}\n",
    "Keras's bar": lambda step: f"\r\x1b[1m{step}/99999\x1b[0m ━━━━━━━━ 9s 2ms/step - loss: {generator.random():.4f}",
    "no progress": lambda step: f"W0302 10:00:00 reader.py:12] shard {step} of the data set is being read again\n",
    "long lines of near misses": lambda step: f"{step} " + "step loss 1/ [" * 280 + "\n",
}


def measure(read: Callable[[str], object], text: str) -> list[float]:
    began = time.process_time()
    read(text)
    return [time.process_time() - began]


def main() -> None:
    for name, line in LINES.items():
        count = 2 * KEPT_AT_EACH_END // len(line(10_000).encode())
        text = "".join(map(line, range(1, count)))
        show(f"baseline: {name}", measure(str.splitlines, text))
        show("read for the first time", measure(read_progress, text))
        show("read again", measure(read_progress, text))
