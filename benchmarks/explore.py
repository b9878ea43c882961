"""Search an operator with several seeds, and print the rate, the CPU time and what was found."""

# For another operator: python -m benchmarks.explore --seeds 1 2 3 --minutes 5 -- --operator kubeflow@v1.9.4

import argparse
import os
import subprocess
import sys
import tempfile
import time
from collections.abc import Sequence
from pathlib import Path

from benchmarks.measuring import HARNESS
from harness.operators import faults
from harness.specs import loading
from tests.support.results import Published

_FOUND, _KNOWN = "     found ", "     met a known bug: "


def _read_busy_seconds() -> float:
    """Return the CPU time of the whole machine, since the cluster is no child of ours."""
    user, nice, system, _idle, _waiting, *interrupts = map(int, Path("/proc/stat").read_text().split()[1:8])
    return (user + nice + system + sum(interrupts)) / os.sysconf("SC_CLK_TCK")


def search(flags: Sequence[str], seed: int, minutes: float, results: str, *, until_found: bool = False) -> None:
    command = [HARNESS, "explore", *flags, "--seed", str(seed), "--minutes", str(minutes), "--results", results]
    began, busy = time.monotonic(), 0.0
    with subprocess.Popen(command, stdout=subprocess.PIPE, stderr=subprocess.STDOUT, text=True) as process:
        assert process.stdout
        for line in process.stdout:
            if "searching for" in line:
                began, busy = time.monotonic(), -_read_busy_seconds()
            elif line.startswith((_FOUND, _KNOWN)):
                print(f"    {time.monotonic() - began:4.0f} s  {line.strip()}", flush=True)
                if until_found:
                    process.terminate()
            elif line.startswith(("PASS test", "FAIL test")) and busy < 0:
                busy += _read_busy_seconds()
            elif line.startswith("WARN") and "known failure" not in line:
                print(f"    {line.strip()[:200]}", flush=True)
    if until_found:
        return
    case = Published.only_in(results).cases["explore"]
    figures = {each.get("name"): each.get("value", "") for each in case.iter("property")}
    if count := float(figures.get("scenarios", 0)):
        print(
            f"  seed {seed}: {figures['scenarios_per_minute']} distinct scenarios a minute, {count:.0f} in"
            f" {float(figures['runs']):.0f} runs, {busy / count:.2f} CPU s each; {figures['findings']} findings and"
            f" {figures['known_bugs']} known bugs; exit code {process.returncode}"
        )
    else:
        raise SystemExit(f"{' '.join(command)} judged nothing; see {results}")


def main(arguments: Sequence[str] = ()) -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--seeds", type=int, nargs="+", default=[1])
    parser.add_argument("--minutes", type=float, default=5)
    parser.add_argument("--seeded-races", action="store_true", help="search for each until it is found")
    parser.add_argument("--results", help="keep the builds here")
    parser.add_argument("flags", nargs="*", help="the specs and flags for explore, after --")
    given = parser.parse_args(arguments)
    with tempfile.TemporaryDirectory() as scratch:
        for seed in given.seeds:
            for fault in _list_seeded_races() if given.seeded_races else [""]:
                print(f"  searching with seed {seed} {fault}".rstrip(), flush=True)
                flags = [*given.flags, *(["--operator-fault", fault] if fault else [])]
                results = f"{given.results or scratch}/{fault or 'seed'}-{seed}"
                search(flags, seed, given.minutes, results, until_found=bool(fault))


def _list_seeded_races() -> list[str]:
    races = {spec.name for spec in loading.load(["races"])}
    return [fault.name for fault in faults.load_catalogue() if set(fault.caught_by) <= races]


if __name__ == "__main__":
    main(sys.argv[1:])
