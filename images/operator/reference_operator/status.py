"""A job's next status, from its pods."""

import copy
from collections import Counter

from reference_operator.api import Json
from reference_operator.job import Job, Role

_COUNTED_PHASES = {"Running": "active", "Succeeded": "succeeded", "Failed": "failed"}


def final_condition(status: Json) -> Json | None:
    conditions: list[Json] = status.get("conditions", [])
    return next((c for c in conditions if c["type"] in ("Succeeded", "Failed") and c["status"] == "True"), None)


def next_status(job: Job, pods: dict[str, Json], now: str) -> Json:
    status: Json = copy.deepcopy(job.raw.get("status", {}))
    status.setdefault("startTime", now)
    _set(status, "Created", f"TFJob {job.name} is created.", now)

    phases = {name: _phases(job, role, pods) for name, role in job.roles.items()}
    status["replicaStatuses"] = {
        name: dict(Counter(_COUNTED_PHASES[phase] for phase in found if phase in _COUNTED_PHASES))
        for name, found in phases.items()
    }
    deciding = phases.get(job.leader.name if job.leader else "Worker", [])
    first_decides = not job.leader and job.spec.get("successPolicy") != "AllWorkers"
    failed = {name: found.count("Failed") for name, found in phases.items() if "Failed" in found}

    title = f"TFJob {job.namespace}/{job.name}"
    if "Running" in deciding:
        _set(status, "Running", f"{title} is running.", now)
    if failed:
        name, count = next(iter(failed.items()))
        _finish(status, "Failed", f"{title} has failed because {count} {name} replica(s) failed.", now)
    elif set(deciding[:1] if first_decides else deciding) == {"Succeeded"}:
        _finish(status, "Succeeded", f"{title} successfully completed.", now)
    return status


def _phases(job: Job, role: Role, pods: dict[str, Json]) -> list[str]:
    replicas = [pods.get(job.replica_name(role, index), {}) for index in range(role.replicas)]
    return [pod.get("status", {}).get("phase", "Pending") for pod in replicas]


def _set(status: Json, kind: str, message: str, now: str) -> None:
    conditions = status.setdefault("conditions", [])
    if not any(condition["type"] == kind for condition in conditions):
        times = {"lastUpdateTime": now, "lastTransitionTime": now}
        conditions.append({"type": kind, "status": "True", "reason": f"TFJob{kind}", "message": message, **times})


def _finish(status: Json, kind: str, message: str, now: str) -> None:
    for condition in status["conditions"]:
        if condition["type"] == "Running":
            condition["status"] = "False"
    _set(status, kind, message, now)
    status["completionTime"] = now
