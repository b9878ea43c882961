"""Write the status that a kubelet would give a pod."""

import time

from harness.model.objects import Json, dig

_KILLED = 137


def make_status(verb: str, pod: Json, code: int) -> Json:
    """Return the merge patch of a pod's status for a `play` step."""
    if verb == "lose":
        return {"phase": "Unknown"}
    now = time.strftime("%Y-%m-%dT%H:%M:%SZ", time.gmtime())
    code = _KILLED if verb == "evict" else code
    policy = pod["spec"].get("restartPolicy")
    is_restarted = verb in ("exit", "fail_init") and (policy == "Always" or (policy == "OnFailure" and code != 0))
    ended = {"exitCode": code, "reason": "Error" if code else "Completed", "startedAt": now, "finishedAt": now}
    running: Json = {"state": {"running": {"startedAt": now}}}
    if verb == "start":
        phase, state = "Running", running
    elif is_restarted:
        phase, state = "Pending" if verb == "fail_init" else "Running", running | {"lastState": {"terminated": ended}}
    else:
        phase, state = "Failed" if code else "Succeeded", {"state": {"terminated": ended}}

    def describe(field: str, containers: list[Json], state: Json, *, adds_restart: bool = False) -> list[Json]:
        counts = {each["name"]: each["restartCount"] for each in dig(pod, "status", field, default=[])}
        runs = phase == "Running" and "running" in state["state"]
        shared = {"imageID": "", "ready": runs, "started": runs, **state}
        return [
            {"name": c["name"], "image": c["image"], "restartCount": counts.get(c["name"], 0) + adds_restart, **shared}
            for c in containers
        ]

    inits, mains = pod["spec"].get("initContainers", []), pod["spec"]["containers"]
    if verb == "fail_init":
        waiting = {"state": {"waiting": {"reason": "PodInitializing"}}}
        of_inits = describe("initContainerStatuses", inits[:1], state, adds_restart=is_restarted)
        of_inits += describe("initContainerStatuses", inits[1:], waiting)
        of_mains = describe("containerStatuses", mains, waiting)
    else:
        done = {"state": {"terminated": ended | {"exitCode": 0, "reason": "Completed"}}}
        of_inits = describe("initContainerStatuses", inits, done)
        of_mains = describe("containerStatuses", mains, state, adds_restart=is_restarted)
    eviction = {"reason": "Evicted", "message": "The node was low on resource: memory."} if verb == "evict" else {}
    return eviction | {
        "phase": phase,
        "startTime": dig(pod, "status", "startTime", default=now),
        "conditions": [{"type": "Ready", "status": str(phase == "Running"), "lastTransitionTime": now}],
        "initContainerStatuses": of_inits,
        "containerStatuses": of_mains,
    }
