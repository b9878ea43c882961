"""A container that dies at once, in a job that is cleaned up at once, can be gone before its log is asked for.

The kubelet then puts the end of the log in the pod's status, which the watch cannot miss.
"""

import copy

from harness.model import tfjob
from harness.model.objects import Json, containers, dig, walk

# The kubelet keeps the last 2,048 bytes. Anything nearly that long may start in the middle of a line.
_MAY_BE_CUT_BYTES = 2000
_ECHO = "terminated message: "


def with_last_words(job: Json) -> Json:
    """Other jobs are submitted as they are."""
    policy = dig(job, "spec", "runPolicy")
    if dig(policy, "cleanPodPolicy") != "All" and dig(policy, "ttlSecondsAfterFinished") is None:
        return job
    job = copy.deepcopy(job)
    for container in containers(tfjob.templates(job)):
        container.setdefault("terminationMessagePolicy", "FallbackToLogsOnError")
    return job


def drop_cut_lines(obj: Json) -> None:
    """From a pod's status, or an event that repeats it: half a secret is no longer recognised."""
    if _ECHO in obj.get("message", ""):
        obj["message"] = obj["message"].partition(_ECHO)[0].rstrip()
    for state in walk(obj.get("status")):
        if "exitCode" in state and len(state.get("message", "").encode(errors="replace")) >= _MAY_BE_CUT_BYTES:
            state["message"] = state["message"].partition("\n")[2]
