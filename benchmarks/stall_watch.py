"""Time a silent job that keeps every core busy, when watching for a stall costs most, against one that is unwatched."""

import os
import re
from functools import partial

from benchmarks.measuring import compare, harness, judge, latest_build
from tests.support import specs

# Watching begins after 10 s of silence. The program prints the seconds that a thousand of its steps then take.
PROGRAM = """
import time
time.sleep(10)
start, steps = time.monotonic(), 0
while time.monotonic() < start + 15:
    sum(range(1_000_000))
    steps += 1
print("took", 1000 * (time.monotonic() - start) / steps)
"""


def time_job(*tolerates: str) -> float:
    job = specs.job(script=PROGRAM, replicas=len(os.sched_getaffinity(0)))
    harness(
        "run", specs.write("t.yaml", {"kind": "Test", "name": "busy", "job": job, "tolerates": [*tolerates]}), "--reuse"
    )
    logs = "".join(log.read_text() for log in latest_build().artifacts.glob("tests/busy/*.log"))
    return max(map(float, re.findall(r"took (\S+)", logs)))


def main() -> None:
    plain, watched = compare({"baseline: not watched": partial(time_job, "stalled"), "watched": time_job}).values()
    judge("added", 100 * (watched / plain - 1), 3, "%")
