"""Times `tfjob-harness diagnose -` on logs of 100 MB, beside a program that only reads their lines."""

import base64
import os
import random
import subprocess
import sys
import tempfile
import time
from collections.abc import Callable
from pathlib import Path

SIZE = 100 * 10**6
ENDING = "\nurllib.error.URLError: <urlopen error [Errno -3] Temporary failure in name resolution>\n"
COMMANDS = {
    "baseline": ["-c", "import sys\nfor line in sys.stdin.buffer: pass"],
    "diagnose": ["-m", "harness", "diagnose", "--json", "-"],
}
chance = random.Random(1)
LINES: dict[str, Callable[[], str]] = {
    "training steps": lambda: f"I0302 10:00:00 trainer.py:88] step {chance.randrange(10**6)}: loss {chance.random()}\n",
    "coloured progress bars": lambda: f"\r\x1b[1m{chance.randrange(938)}/938\x1b[0m \x1b[32m━━━━━━━━\x1b[0m 2ms/step",
    "one line of random text": lambda: base64.b64encode(chance.randbytes(3000)).decode(),
    "every line matches a rule": lambda: "CreateSession still waiting for response from worker: /job:ps/task:0\n",
    "every line nearly does": lambda: f"W0302 {chance.randrange(10**6)}] Failed calling webhook, failing open a.b\n",
}


def measure(arguments: list[str], log: Path) -> tuple[str, bytes]:
    with log.open("rb") as text:
        start = time.monotonic()
        process = subprocess.Popen([sys.executable, *arguments], stdin=text, stdout=subprocess.PIPE)
        assert process.stdout
        answer, usage = process.stdout.read(), os.wait4(process.pid, 0)[2]
    seconds, cpu = time.monotonic() - start, usage.ru_utime + usage.ru_stime
    return f"{seconds:5.1f} s ({cpu:4.1f} s of CPU), {usage.ru_maxrss / 1024:3.0f} MB", answer


def main() -> None:
    with tempfile.TemporaryDirectory() as folder:
        log = Path(folder, "log")
        for name, line in LINES.items():
            with log.open("wb") as file:
                while file.tell() < SIZE:
                    file.write("".join(line() for _ in range(1000)).encode())
                file.write(ENDING.encode())
            for title, arguments in COMMANDS.items():
                figures, answer = measure(arguments, log)
                print(f"{name:<26} {title:<9} {figures}", flush=True)
            assert b"data-download-failed" in answer


if __name__ == "__main__":
    main()
