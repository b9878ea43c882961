"""Choose the jobs that are carried across an upgrade, and write a spec for each in each state."""

from collections.abc import Iterator, Sequence
from dataclasses import replace
from enum import StrEnum
from typing import NamedTuple

from harness.model import helpers
from harness.model.kinds.base import JobKind
from harness.model.labels import PLAYED, QUEUE_LABEL
from harness.model.objects import Json, add_metadata, get_label, get_name, walk
from harness.operators.addons import KNOWN
from harness.specs import jobs, loading
from harness.specs.schema.spec import Spec

SUITE = "builtin:upgrade"
QUEUE = "${{job}}-${{namespace}}"


class State(StrEnum):
    RUNNING = "running"
    SUSPENDED = "suspended"
    QUEUED = "queued"
    FINISHED = "finished"
    FAILED = "failed"
    # It is submitted after the upgrade.
    NEW = "new"


class CarriedJob(NamedTuple):
    """A copy of this job is put into each state."""

    name: str
    # This is such as "TrainJob on the runtime torch-distributed".
    title: str
    spec: Spec
    # These are the objects of the release on which it is submitted.
    installed: Sequence[Json]


def load_tests() -> dict[State, Spec]:
    return {State(tag): spec for spec in loading.load([SUITE]) for tag in spec.declared.tags}


def list_smallest(kinds: Sequence[JobKind], installed: Sequence[Json], test: Spec) -> Iterator[CarriedJob]:
    for kind in kinds:
        rules = jobs.get_rules({"apiVersion": kind.api_version, "kind": kind.name})
        for runtime, job in rules.list_smallest_jobs(get_name(test.job), installed).items():
            title = f"{kind.title} on the runtime {runtime}" if runtime else kind.title
            yield CarriedJob(runtime or kind.title.lower(), title, replace(test, job=job), installed)


def can_be_in(state: State, kind: JobKind) -> bool:
    return kind.can_suspend or state not in (State.SUSPENDED, State.QUEUED)


def make_spec(sample: CarriedJob, state: State, test: Spec, *, has_kueue: bool) -> Spec:
    """Return the sample with played pods, and with what the suite's test of this state expects."""
    kind, rules = sample.spec.job_kind, jobs.get_rules(sample.spec.job)
    job = rules.make_lasting(sample.spec.job, is_suspended=state is State.QUEUED)
    if state is State.FAILED:
        job = rules.make_failure_final(job)
    # Played pods talk to no helper, and the copies cannot share a cluster-wide runtime or a queue.
    companions = [dict(obj) for obj in sample.spec.companions if not (helpers.is_helper(obj) or _is_of_kueue(obj))]
    if get_label(job, QUEUE_LABEL):
        del job["metadata"]["labels"][QUEUE_LABEL]
    if own_runtime := kind.find_runtime(job, companions):
        kind.make_runtime_local(job, own_runtime)
    job = kind.add_other_pod_settings(
        job, {"spec": {"schedulingGates": [{"name": PLAYED}]}}, "played-too", [*companions, *sample.installed]
    )
    is_plain = sample.spec.is_plain
    if state is State.QUEUED and has_kueue and kind.operator.is_known_to_kueue:
        job, is_plain = add_metadata(job, "labels", {QUEUE_LABEL: "${{job}}"}), False
        companions += _make_queue([job, kind.find_runtime(job, [*companions, *sample.installed]) or {}])
    changes = {"job": job, "companions": tuple(companions), "declared": test.declared, "is_plain": is_plain}
    return replace(sample.spec, name=f"{state}-{sample.name}", **changes)  # type: ignore[arg-type]


def _is_of_kueue(obj: Json) -> bool:
    return obj["kind"] in ("ClusterQueue", "LocalQueue", "ResourceFlavor")


def _make_queue(objects: Sequence[Json]) -> list[Json]:
    """Return a queue that is on hold, admits from only the job's namespace, and has room for whatever is asked for."""
    asked = (node[key] for node in walk(objects) for key in ("requests", "limits") if isinstance(node.get(key), dict))
    resources = sorted({"cpu", *(name for amounts in asked for name in amounts)})
    flavor = {"name": QUEUE, "resources": [{"name": name, "nominalQuota": "1P"} for name in resources]}
    queue = {
        "namespaceSelector": {"matchLabels": {"kubernetes.io/metadata.name": "${{namespace}}"}},
        "stopPolicy": "Hold",
        "resourceGroups": [{"coveredResources": resources, "flavors": [flavor]}],
    }
    head = {"apiVersion": KNOWN["kueue"].dry_run["apiVersion"]}
    return [
        head | {"kind": "ResourceFlavor", "metadata": {"name": QUEUE}},
        head | {"kind": "ClusterQueue", "metadata": {"name": QUEUE}, "spec": queue},
        head | {"kind": "LocalQueue", "metadata": {"name": "${{job}}"}, "spec": {"clusterQueue": QUEUE}},
    ]
