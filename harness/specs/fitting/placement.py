"""Drop what only a job's own site has to place it: selectors, queues, schedulers and classes."""

import re

from harness.model.objects import Json, get_group, get_name, list_children, walk
from harness.model.text import shorten
from harness.specs.fitting.draft import Draft
from harness.specs.jobs import merge

# For each field of a pod, this says what it is called, and what it is for.
_POD_FIELDS = {
    "nodeName": ("the node", "placement"),
    "affinity": ("the affinity", "placement"),
    "topologySpreadConstraints": ("the topology spread", "placement"),
    "schedulingGates": ("the scheduling gates", "queueing"),
    "priorityClassName": ("the priority class", "priority"),
    "priority": ("the priority", "priority"),
    "preemptionPolicy": ("the preemption policy", "priority"),
    "runtimeClassName": ("the runtime class", "its container runtime"),
    "overhead": ("the overhead", "its container runtime"),
}

# For each queue or scheduler, this matches its API groups and the keys of its labels and annotations.
_QUEUES = {
    "kueue": r"kueue\.x-k8s\.io|provreq\.kueue",
    "volcano": r"volcano\.sh|scheduling\.k8s\.io/group-name",
    "others": r"scheduling\.(x-k8s|sigs\.k8s)\.io|yunikorn\.apache\.org|run\.ai|kai\.scheduler|koordinator\.sh",
}
# JobSet turns these into selectors and affinity.
_TOPOLOGY = r"alpha\.jobset\.sigs\.k8s\.io/(exclusive-topology|node-selector)"


def drop_placement(draft: Draft) -> None:
    # A test that brings its own queue, for an add-on that is installed, means to test that.
    kept = {name for name in draft.target.addons if name != "kueue" or draft.brings("LocalQueue")}
    kept |= {name for name in _QUEUES if f"addon:{name}" in draft.spec.declared.requires}
    queues = "|".join(pattern for name, pattern in _QUEUES.items() if name not in kept)
    was_queued = draft.kind.is_queued(draft.job)
    drop_metadata(draft, queues, "queueing")
    drop_metadata(draft, _TOPOLOGY, "placement")
    drop_objects(draft, queues, "queueing")
    if not kept:
        for holder, key in list(draft.find_fields(draft.kind.fit_fields.queueing)):
            del holder[key]
            draft.drop(f"the {key}", "queueing", is_obstacle=False)
    resumes = any(step.suspend is not None or step.job_patch for step in draft.spec.declared.steps)
    is_waiting = draft.kind.get_run_policy(draft.job).is_suspended and not draft.kind.is_queued(draft.job)
    if is_waiting and (was_queued or draft.spec.is_plain) and not resumes:
        draft.job = merge(draft.job, draft.kind.make_suspend_patch(suspend=False))
        draft.note("started it, though it is written as suspended", "queueing")
    classes = [get_name(obj) for obj in draft.companions if obj["kind"] == "PriorityClass"]
    for pod in draft.pods:
        _drop_selectors(draft, pod)
        if pod.get("schedulerName") not in (None, "", "default-scheduler", *kept):
            draft.drop(f"the scheduler {pod.pop('schedulerName')}", "gang scheduling")
        for key, (title, purpose) in _POD_FIELDS.items():
            if pod.get(key) and not (key == "priorityClassName" and pod[key] in classes):
                value = pod.pop(key)
                is_required = any(name.startswith("required") for node in walk(value) for name in node)
                is_obstacle = isinstance(value, str) or is_required or key == "schedulingGates"
                draft.drop(
                    title if isinstance(value, dict | list) else f"{title} {value}", purpose, is_obstacle=is_obstacle
                )


def _drop_selectors(draft: Draft, pod: Json) -> None:
    for key, value in dict(pod.get("nodeSelector") or {}).items():
        if not re.fullmatch(r"(beta\.)?kubernetes\.io/os|tfjob-harness/.*", key):
            del pod["nodeSelector"][key]
            draft.drop(f"the node selector {key}={value}", "placement", is_obstacle=not key.endswith("/arch"))
    if not pod.get("nodeSelector"):
        pod.pop("nodeSelector", None)


def drop_metadata(draft: Draft, pattern: str, purpose: str) -> None:
    """Drop the labels and annotations whose keys match, wherever they are."""
    for node in list(walk([draft.job, draft.companions])):
        for field in ("labels", "annotations"):
            for key in [key for key, _ in list_children(node.get(field)) if re.search(pattern, str(key))]:
                value = shorten(" ".join(str(node[field].pop(key)).split()), 60)
                is_queue = key.endswith("/queue-name")
                what = f"the queue {value}" if is_queue else f"the {field[:-1]} {key}"
                draft.drop(what, purpose, is_obstacle=is_queue)


def drop_objects(draft: Draft, groups: str, purpose: str) -> None:
    for obj in [obj for obj in draft.companions if re.search(groups, get_group(obj))]:
        draft.companions.remove(obj)
        draft.drop(f"the {obj['kind']} {get_name(obj)}", purpose)
