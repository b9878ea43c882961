"""Times `tfjob-harness report` on 1,000 builds of 70 tests, beside the least that any reader of those files must do."""

import hashlib
import random
import resource
import statistics
import subprocess
import sys
import tempfile
import time
from pathlib import Path

from harness.stores.local import LocalStore
from tests.support import histories

BUILDS, TESTS, ROUNDS = 1000, 70, 3
BASELINE = """
import json, pathlib
from xml.etree import ElementTree
for build in pathlib.Path("results/logs/nightly").iterdir():
    for path in build.glob("*.json"):
        json.loads(path.read_bytes())
    for path in build.glob("artifacts/*.xml"):
        ElementTree.parse(path)
"""
COMMANDS = {
    "baseline: only parse the JSON and JUnit": ["-c", BASELINE],
    "report: the table and the site": ["-m", "harness", "report"],
    "report --json": ["-m", "harness", "report", "--json"],
}


def make_builds(results: Path) -> None:
    chance = random.Random(1)
    # A real case carries the last ten lines of each replica's log.
    output = "\n".join(f"worker-0: step {step}: loss 0.6931, accuracy 0.5000, 128 examples" for step in range(10))
    kinds = [
        each.model_copy(update={"output": output}) for each in (histories.PASSES, histories.FAILS, histories.FLAKES)
    ]
    for number in range(BUILDS):
        tests = dict(zip((f"test-{n}" for n in range(TESTS)), chance.choices(kinds, (990, 5, 5), k=TESTS), strict=True))
        facts = {"operator-commit": hashlib.sha1(b"%d" % number).hexdigest()}
        histories.publish(LocalStore(results), number, tests, facts=facts)


def measure(arguments: list[str], folder: str) -> tuple[float, float]:
    """Seconds on the clock, and of CPU."""

    def cpu() -> float:
        return sum(resource.getrusage(resource.RUSAGE_CHILDREN)[:2])

    start, used = time.monotonic(), cpu()
    subprocess.run([sys.executable, *arguments], cwd=folder, check=True, capture_output=True)
    return time.monotonic() - start, cpu() - used


def main() -> None:
    with tempfile.TemporaryDirectory() as folder:
        make_builds(Path(folder, "results"))
        print(f"{BUILDS} builds of {TESTS} tests; the median of {ROUNDS} runs")
        for title, arguments in COMMANDS.items():
            clock, cpu = map(statistics.median, zip(*(measure(arguments, folder) for _ in range(ROUNDS)), strict=True))
            print(f"{title:<42} {clock:5.1f} s  ({cpu:.1f} s of CPU)")


if __name__ == "__main__":
    main()
