"""Shrink a job to two ranks, or to as many as its test needs."""

import re

from harness.model.objects import Json, walk
from harness.model.text import pluralise
from harness.specs.fitting import indexes, launchers
from harness.specs.fitting.draft import Draft, list_containers
from harness.specs.fitting.launchers import Size
from harness.specs.fitting.resources import count_gpus
from harness.specs.schema.spec import TestDocument

_LEAST_RANKS = 2


def shrink(draft: Draft) -> tuple[Size, Size]:
    """Return the job's size as it was written, and as it is now."""
    kind, fields = draft.kind, draft.kind.fit_fields
    written = kind.get_size(draft.job, draft.runtime)
    ranked = [role for role in written if role.lower() not in fields.supporting_roles]
    counts = _choose_counts(written, ranked, draft.spec.declared)
    containers = [container for _, pod in draft.job_pods for container in list_containers(pod)]
    pods = max(sum(written[role] for role in ranked), 1)
    processes = _count_processes(draft, containers, pods)
    old = Size(pods, processes or 1)
    most_pods = max([sum(written.values()), *(holder[key] for holder, key in draft.find_fields(fields.bounds))])
    pods = max(sum(counts[role] for role in ranked), 1)
    is_wide = pods < _LEAST_RANKS or "multi-gpu" in draft.spec.declared.requires
    new = Size(pods, min(old.processes, _LEAST_RANKS if is_wide else 1))
    scale = _describe_scale(draft, containers, old, new, is_known=bool(processes))

    kind.resize(draft.job, draft.runtime, counts)
    for role in (role for role in written if counts[role] != written[role]):
        draft.note(f"shrank {role} from {written[role]} pods to {counts[role]}", scale)
    if counts != written:
        indexes.follow_new_size(draft)
    _set_processes(draft, containers, new, scale)
    if not _depends_on_counts(draft.spec.declared):
        for paths, most in ((fields.bounds, new.pods), (fields.gang, sum(counts.values()))):
            for holder, key in draft.find_fields(paths):
                if holder[key] > most:
                    draft.set_field(holder, key, most, scale)
        _shrink_pod_groups(draft, sum(counts.values()))
    for meaning, what in launchers.rewrite_counts(containers, old, new, most_pods):
        draft.note(what, "model parallelism" if meaning == "parallelism" else scale)
    return old, new


def _describe_scale(draft: Draft, containers: list[Json], old: Size, new: Size, *, is_known: bool) -> str:
    # A script in the image may start a process for each GPU, and torchrun starts one for each CPU.
    if not is_known and (gpus := _count_most_gpus(draft)) > 1:
        return f"{pluralise(old.pods, 'pod')} of {gpus} GPUs"
    if old.ranks <= new.ranks:
        return ""
    is_open = not is_known and not _count_most_gpus(draft) and any(map(launchers.has_spawner, containers))
    return f"{old.pods} pods" if is_open else f"{old.ranks} ranks"


def _count_most_gpus(draft: Draft) -> int:
    return max((count_gpus(draft, pod) for _, pod in draft.job_pods), default=0)


def _choose_counts(written: dict[str, int], ranked: list[str], declared: TestDocument) -> dict[str, int]:
    if _depends_on_counts(declared):
        return written
    named = [
        *(replica for step in declared.steps for replica in step.replicas),
        *(replica for check in declared.checks for replica in check.replicas),
        *(metric.replica for metric in declared.metrics if metric.replica),
    ]
    counts = {}
    for role, count in written.items():
        used = [index for name, _, index in (each.rpartition("-") for each in named) if name == role.lower()]
        # A replica such as worker-1-0 is in a later group of the role, which a smaller job would lack.
        is_in_a_group = any(re.fullmatch(rf"{re.escape(role.lower())}-\d+-\d+", each) for each in named)
        counts[role] = count if is_in_a_group else min(count, 1 + max(map(int, used), default=0))
    for role in ranked:
        lacking = max(_LEAST_RANKS - sum(counts[each] for each in ranked), 0)
        counts[role] = min(written[role], counts[role] + lacking)
    return counts


def _depends_on_counts(declared: TestDocument) -> bool:
    """Say whether the test scales the job, lists all of its replicas, or checks a number of them."""
    if any(step.scale for step in declared.steps) or any(check.pods or check.services for check in declared.checks):
        return True
    stated = [*(step.job_patch for step in declared.steps), *(check.job for check in declared.checks)]
    return any(key in node for node in walk(stated) for key in ("replicas", "active", "succeeded", "numNodes"))


def _count_processes(draft: Draft, containers: list[Json], pods: int) -> int | None:
    """Return how many ranks each pod was to hold, if the manifest shows that."""
    counts = launchers.read_counts(containers)
    in_fields = [str(holder[key]) for holder, key in draft.find_fields(draft.kind.fit_fields.processes)]
    stated = [counts.get("processes"), counts.get("ranks", 0) // pods, *(int(n) for n in in_fields[:1] if n.isdigit())]
    if any(stated):
        return max(filter(None, stated))
    if in_fields or any(map(launchers.has_spawner, containers)) or counts.get("own"):
        return _count_most_gpus(draft) or None
    return None


def _set_processes(draft: Draft, containers: list[Json], new: Size, scale: str) -> None:
    fields = draft.kind.fit_fields
    found = list(draft.find_fields(fields.processes))
    holder, key = draft.locate(fields.automatic_processes)
    # Left to itself, torchrun would start a process for each of the machine's CPUs.
    may_spawn = any(map(launchers.has_spawner, containers)) or _count_most_gpus(draft)
    # The operator multiplies WORLD_SIZE by this, and a script that gives its own count may take that for the pods'.
    is_stated = new.processes > 1 and {"processes", "ranks"} & launchers.read_counts(containers).keys()
    if not found and holder is not None and key and may_spawn and not is_stated:
        found.append((holder, key))
    for holder, key in found:
        if not str(holder.get(key)).isdigit() or int(holder[key]) > new.processes:
            value = str(new.processes) if key in fields.text_keys else new.processes
            draft.set_field(holder, key, value, scale)


def _shrink_pod_groups(draft: Draft, pods: int) -> None:
    for group in (obj.get("spec") or {} for obj in draft.companions if obj["kind"] == "PodGroup"):
        if group.get("minMember", 0) > pods:
            draft.set_field(group, "minMember", pods)
            group.pop("minResources", None)
