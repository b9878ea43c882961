"""Measure what the harness adds to each test, beyond the job's own time as a bare watch sees it."""

import itertools
import json
import time
from pathlib import Path

from benchmarks.measuring import harness, judge, keep_a_cluster, latest_build, show, write_probe_tests
from harness.kube import paths
from harness.kube.connection import Connection
from harness.kube.streams import Watch
from harness.model import labels
from harness.model.kinds.registry import DEFAULT_KIND as TFJOB
from harness.model.objects import Json, get_label

TESTS = 21


def measure(kubeconfig: str, *flags: str) -> tuple[list[float], list[float]]:
    """Return, for each test but the last, its job's time and the time from its start to the next test's."""
    submitted: dict[str, float] = {}
    finished: dict[str, float] = {}

    def observe(job: Json, _deleted: bool) -> None:
        submitted.setdefault(test := get_label(job, labels.TEST_LABEL), time.time())
        if TFJOB.find_final_condition(job):
            finished.setdefault(test, time.time())

    start, jobs = time.time(), paths.collection(paths.group(TFJOB.api_version), TFJOB.plural, None)

    def is_of_this_run(job: Json) -> bool:
        return bool(job["metadata"]["creationTimestamp"] >= time.strftime("%FT%TZ", time.gmtime(start)))

    watch = Watch(Connection(Path(kubeconfig)), jobs, observe, is_of_this_run)
    harness("run", write_probe_tests(TESTS), "--parallel", 1, *flags)
    watch.close()
    records = (latest_build().artifacts / "harness/tests").iterdir()
    starts = sorted((json.loads(path.read_bytes())["started_at"], path.stem) for path in records)
    periods = [later - earlier for (earlier, _), (later, _) in itertools.pairwise(starts)]
    return [finished[test] - submitted[test] for _, test in starts[:-1]], periods


def main() -> None:
    kubeconfig = keep_a_cluster()
    modes = {"our own cluster": ["--reuse"], "someone else's": ["--cluster", "existing", "--kubeconfig", kubeconfig]}
    for mode, flags in modes.items():
        jobs, tests = measure(kubeconfig, *flags)
        show("baseline: the job, from submitted to finished", jobs)
        show("from one test's start to the next's", tests)
        judge(f"mean added, on {mode}", (sum(tests) - sum(jobs)) / len(jobs), 0.3, "s")
