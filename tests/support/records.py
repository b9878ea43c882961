"""Records of jobs, built by hand, for what the embedded cluster cannot stage or would take minutes to."""

from harness.model.record import Action, Change, ContainerLog, Record

RUNNING = {"running": {"startedAt": "2026-01-01T00:00:00Z"}}


def at(second):
    return f"2026-01-01T00:{second // 60:02}:{second % 60:02}Z"


def exited(code, second=1, reason="Error", started=0):
    return {"terminated": {"exitCode": code, "reason": reason, "startedAt": at(started), "finishedAt": at(second)}}


def waiting(reason, message=""):
    return {"waiting": {"reason": reason, "message": message}}


def pod(replica="worker-0", state=RUNNING, *, uid=None, spec=None, status=None, metadata=None, **container):
    role, index = replica.split("-")
    labels = {"training.kubeflow.org/replica-type": role, "training.kubeflow.org/replica-index": index}
    code = (state or {}).get("terminated", {}).get("exitCode")
    phase = "Running" if state == RUNNING else "Pending" if code is None else "Failed" if code else "Succeeded"
    statuses = [{"name": "tensorflow", "image": "trainer:1", "state": state, **container}] if state else []
    return {
        "kind": "Pod",
        "metadata": {"name": f"j-{replica}", "uid": uid or replica, "labels": labels, **(metadata or {})},
        "spec": {"restartPolicy": "Never", "containers": [{"name": "tensorflow"}], **(spec or {})},
        "status": {"phase": phase, "containerStatuses": statuses, **(status or {})},
    }


def job(*conditions, **spec):
    status = {"status": {"conditions": [{"type": kind, "status": "True"} for kind in conditions]}} if conditions else {}
    return {"kind": "TFJob", "metadata": {"name": "j", "namespace": "ns", "uid": "j"}, "spec": spec, **status}


def event(reason, message="", about="j", second=0):
    return {"reason": reason, "message": message, "involvedObject": {"name": about}, "lastTimestamp": at(second)}


def record(*history, logs=None, **fields):
    """`history` has states of objects, and the texts of actions, ten seconds apart. `logs` are by pod uid."""
    timed = [(10 * position, each) for position, each in enumerate([job("Created"), *history])]
    changes = [Change(at=time, object=each) for time, each in timed if isinstance(each, dict)]
    latest = {change.object["metadata"]["uid"]: change.object for change in changes}
    return Record(
        job=latest["j"],
        pods=[each for each in latest.values() if each["kind"] == "Pod"],
        changes=changes,
        actions=[Action(at=time, text=each) for time, each in timed if isinstance(each, str)],
        logs=[
            ContainerLog(pod_uid=uid, replica=uid, container="tensorflow", file=f"{uid}.log", text=text)
            for uid, text in (logs or {}).items()
        ],
        **fields,
    )
