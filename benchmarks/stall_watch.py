"""Time a silent job that keeps every core busy, when watching for a stall costs most, against one that is unwatched."""

import os
import re
from functools import partial

from benchmarks.measuring import compare, harness, judge, latest_build
from tests.support import specs

PROGRAM = "import time; start = time.monotonic(); sum(range(2_000_000_000)); print('took', time.monotonic() - start)"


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
