"""Run suites several times, some of them beside busy loops, and compare each test's verdicts."""

import argparse
import contextlib
import subprocess
import sys
import time
from collections.abc import Iterator, Sequence
from pathlib import Path

from benchmarks.measuring import HARNESS, judge
from tests.support.results import Published

_SUITES = ("conformance", "pytorch", "races", "resilience")
# A loop ends by itself if the benchmark is killed.
_LOOP = "import os\nparent = os.getppid()\nwhile os.getppid() == parent: sum(range(100_000))"


@contextlib.contextmanager
def keep_busy(count: int) -> Iterator[None]:
    loops = [subprocess.Popen([sys.executable, "-IS", "-c", _LOOP]) for _ in range(count)]
    try:
        yield
    finally:
        for loop in loops:
            loop.kill()
            loop.wait()


def read_verdicts(build: Published) -> dict[str, str]:
    """Return the verdict of each test and step. A known failure is a skip, so one that passes shows."""
    verdicts = dict.fromkeys(build.cases, "passed") | dict.fromkeys(build.skipped, "skipped")
    return verdicts | {name: f"failed ({cause})" for name, cause in build.causes.items()}


def run_once(suite: str, flags: Sequence[str], loops: int, results: Path) -> dict[str, str]:
    results.mkdir(parents=True)
    start = time.monotonic()
    with keep_busy(loops), (results / "output.txt").open("w") as output:
        command = [HARNESS, "run", suite, "--offline", "--results", str(results), *flags]
        subprocess.run(command, stdout=output, stderr=subprocess.STDOUT, check=False)
    if not any(results.rglob("started.json")):
        raise SystemExit((results / "output.txt").read_text())
    verdicts = read_verdicts(Published.only_in(results))
    failed = sum(verdict.startswith("failed") for verdict in verdicts.values())
    seconds = time.monotonic() - start
    print(f"  {suite} beside {loops} loops: {seconds:.0f} s, {len(verdicts)} cases, {failed} failed", flush=True)
    return verdicts


def main(arguments: Sequence[str] = ()) -> int:
    parser = argparse.ArgumentParser(description=__doc__, epilog="Other flags, such as --operator, go to `run`.")
    parser.add_argument("--suite", action="append", help=f"repeatable (default: {', '.join(_SUITES)})")
    parser.add_argument("--idle-runs", type=int, default=2)
    parser.add_argument("--busy-runs", type=int, default=3)
    parser.add_argument("--loops", type=int, default=16)
    parser.add_argument("--results", type=Path, default=Path(f"results/busy-machine-{time.time():.0f}"))
    options, flags = parser.parse_known_args(arguments)
    loads = [0] * options.idle_runs + [options.loops] * options.busy_runs
    differing = 0
    for place, suite in enumerate(options.suite or _SUITES):
        runs = [run_once(suite, flags, loops, options.results / f"{place}-{n}") for n, loops in enumerate(loads)]
        for name in sorted({name for run in runs for name in run}):
            verdicts = [run.get(name, "not run") for run in runs]
            if len(set(verdicts)) > 1:
                differing += 1
                print(f"    {name}: {', '.join(verdicts)}", flush=True)
    judge("cases whose verdicts differ", differing, 0, "")
    print(f"  The builds are in {options.results}")
    return 1 if differing else 0


if __name__ == "__main__":
    sys.exit(main(sys.argv[1:]))
