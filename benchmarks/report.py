"""Compare `report` on 1,000 builds of 70 tests with the least that any reader of those files must do."""

import hashlib
import random
import shutil
import sys
from pathlib import Path

from benchmarks.measuring import compare, harness, timed
from harness.model.outcomes import Outcome
from harness.stores.local import LocalStore
from tests.support import histories

BUILDS, TESTS = 1000, 70
BUILDS_WITH_METRICS, METRICS = 100, 20
BASELINE = """
import json, pathlib
from xml.etree import ElementTree
for build in pathlib.Path("results/logs/nightly").iterdir():
    for path in build.glob("*.json"):
        json.loads(path.read_bytes())
    for path in build.glob("artifacts/*.xml"):
        ElementTree.parse(path)
"""


def make_builds(results: Path) -> None:
    generator = random.Random(1)
    # A real case carries the last ten lines of each replica's log.
    output = "\n".join(f"worker-0: step {step}: loss 0.6931, accuracy 0.5000, 128 examples" for step in range(10))
    outcomes = [
        each.model_copy(update={"output": output}) for each in (histories.PASSES, histories.FAILS, histories.FLAKES)
    ]
    for number in range(BUILDS):
        tests = dict(
            zip((f"test-{n}" for n in range(TESTS)), generator.choices(outcomes, (990, 5, 5), k=TESTS), strict=True)
        )
        facts = {"operator-commit": hashlib.sha1(b"%d" % number).hexdigest()}
        histories.publish(LocalStore(results), number, tests, facts=facts)


def make_builds_with_metrics(results: Path) -> None:
    generator = random.Random(1)

    def measure() -> Outcome:
        return Outcome(seconds=5, metrics={f"metric_{n}": generator.random() for n in range(METRICS)})

    for number in range(BUILDS_WITH_METRICS):
        histories.publish(LocalStore(results), number, {f"test-{n}": measure() for n in range(TESTS)})


def main() -> None:
    make_builds(Path("results"))
    time_reports()
    shutil.rmtree("results")
    print(f"  {BUILDS_WITH_METRICS} builds, with {METRICS} metrics for each test:")
    make_builds_with_metrics(Path("results"))
    time_reports()


def time_reports() -> None:
    compare(
        {
            "baseline: only parse the JSON and JUnit": lambda: timed(sys.executable, "-c", BASELINE).seconds,
            "report: the table and the site": lambda: harness("report").seconds,
            "report --json": lambda: harness("report", "--json").seconds,
        }
    )
