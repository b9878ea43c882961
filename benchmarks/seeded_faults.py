"""Time how much later a seeded fault turns its tests red than they pass without it. FAULTS="A B" picks some."""

import json
import os
import shutil
import subprocess
from collections.abc import Iterable, Mapping
from pathlib import Path

import yaml

from benchmarks.measuring import HARNESS, judge, latest_build
from harness.host import dirs
from harness.model.labels import TEST_LABEL
from harness.operators import faults, manifests
from tests.support.results import Published

_TARGET_SECONDS = 10
_TIME_LIMIT = 60
_CAUGHT = ("expectation-unmet", "invariant-violated")

# One operator has all the faults of a build, and each job meets only that of its own test.
_OPERATOR = """
import json, sys, threading
from reference_operator import program, validation
from reference_operator.controller import Controller
from reference_operator.faults import FAULTS

label, by_test, current = sys.argv.pop(1), json.loads(sys.argv.pop(1)), threading.local()
for fault in set(by_test.values()):
    for patch in FAULTS[fault]:
        # A watch serves every job.
        patch(lambda fault=fault: getattr(current, "fault", fault) == fault)

def choose(job):
    current.fault = by_test.get(job["metadata"].get("labels", {}).get(label))
    return job

read, validate = Controller._read_job, validation.problems
Controller._read_job = lambda *arguments: choose(read(*arguments))
validation.problems = lambda job, old: validate(choose(job), old)
program.main()
"""


def get_label(test: str) -> str:
    """Return the label of a test's job, which tests whose names begin alike share."""
    return test.lower()[:30].strip("-")


def write_operator(by_test: Mapping[str, str]) -> Path:
    folder = Path(shutil.copytree(dirs.get_bundled("images", "operator", "manifests"), "operator", dirs_exist_ok=True))
    objects = list(yaml.safe_load_all((folder / "deployment.yaml").read_text()))
    by_label = {get_label(test): fault for test, fault in by_test.items()}
    manifests.find_operator_container(objects)["command"] = [
        "python",
        "-c",
        _OPERATOR,
        TEST_LABEL,
        json.dumps(by_label),
    ]
    (folder / "deployment.yaml").write_text(yaml.safe_dump_all(objects))
    return folder


def run(tests: Iterable[str], by_test: Mapping[str, str]) -> Published:
    selection = [word for test in tests for word in ("--select", test)]
    flags = ["--reuse", "--cluster", "embedded", "--timeout", str(_TIME_LIMIT), "--operator", write_operator(by_test)]
    subprocess.run(
        [HARNESS, "run", "conformance", "pytorch", "races", *selection, *flags], capture_output=True, check=False
    )
    return latest_build()


def get_seconds(build: Published, test: str) -> float:
    return float(build.cases[test].get("time"))


def main() -> None:
    names = set(map(faults.check_name, os.environ.get("FAULTS", "").split()))
    pairs = [(test, f.name) for f in faults.load_catalogue() if f.name in names or not names for test in f.caught_by]
    green = run(dict(pairs), {})
    if wrong := {**green.causes, **dict.fromkeys(green.skipped, "skipped")}:
        raise SystemExit(f"These did not pass without a fault: {wrong}")
    timings, missed = [], []
    # A test that catches several faults needs a build for each.
    while chosen := {get_label(test): fault for test, fault in pairs}:
        by_test = {test: fault for test, fault in pairs if chosen[get_label(test)] == fault}
        red = run(by_test, by_test)
        for test, fault in by_test.items():
            pairs.remove((test, fault))
            if red.causes.get(test) in _CAUGHT:
                timings.append(
                    (get_seconds(red, test) - get_seconds(green, test), get_seconds(green, test), fault, test)
                )
            else:
                missed.append(f"{fault} is NOT CAUGHT by {test}: {red.causes.get(test, 'no failure')}")
    print(f"  {len(timings)} red verdicts, at a load of {os.getloadavg()[0]:.0f}. The latest:")
    for gap, seconds, fault, test in sorted(timings, reverse=True)[:15]:
        print(f"  {gap:+6.1f} s after {seconds:4.1f} s  {fault}: {test}")
    if missed:
        raise SystemExit("\n".join(missed))
    judge("the latest red, after the same test's green", max(timings)[0], _TARGET_SECONDS, "s")
