"""Fit a remedy to where the failure was seen: in a run, on the embedded cluster, in a live job or in pasted text."""

import re
import shlex

from harness.diagnosis.rulebook import load_mistakes
from harness.diagnosis.scanning import choose_by_pattern
from harness.diagnosis.tracebacks import Raised
from harness.model.causes import CAUSES, Blame
from harness.model.failures import Failure
from harness.model.labels import get_lacks
from harness.model.objects import Json, dig, get_name
from harness.model.record import Record

_PIPE = "| tfjob-harness diagnose -"
READ_THE_CONTROLLERS_LOG = (
    "A controller tries again after an error. If this one repeats, check the object that it names, "
    "and that the controller and its CRDs are of one release."
)
# The usual remedies of these causes speak of a run's artifacts and settings, which others do not have.
_OUTSIDE_A_RUN = {
    "cloud-access-denied": "Give the identity that the message names the role that it lacks.",
    "cloud-quota-exceeded": "Ask for more quota, or delete what is no longer used.",
    "cloud-stockout": "Try another zone, machine type or GPU.",
    "invalid-job-spec": "Correct the manifest. `tfjob-harness validate FILE` finds the line.",
    "kind-failed": "Create the cluster with `--retain`, then read what `kind export logs` saves.",
    "operator-crash": "Read the operator's log: `kubectl logs -n kubeflow deployment/training-operator --previous`.",
    "operator-misbehaved": "Read the operator's log: `kubectl logs -n kubeflow deployment/training-operator`.",
}
_POD_ROW = r"(?m)^\W*(?:\S+ +)?(?P<pod>[a-z0-9][a-z0-9.-]{0,252}) +\d+/\d+ +"
# The first of these that a text matches says what to type next.
_NEXT_COMMANDS = {
    _POD_ROW + r"(Init:)?CrashLoopBackOff": f"Read the log of its last crash: `kubectl logs POD --previous {_PIPE}`",
    _POD_ROW + r"Error": f"Read the pod's log: `kubectl logs POD --all-containers {_PIPE}`",
    _POD_ROW + r"(?!Running|Completed)\w": f"Read the pod's events: `kubectl describe pod POD {_PIPE}`",
    # Ray lists SIGKILL among its guesses.
    r"There are some potential root causes": (
        "Ray does not know why the worker died. Read that worker's log, in /tmp/ray/session_latest/logs on its node"
    ),
    r"(?i)(code|status)\W+(137|247|-9)\b|signal 9\b|(?<!closing signal )SIGKILL|\bKilled\.?$|signal: Killed": (
        "SIGKILL ended it, most often for want of the host's memory: give the pod more, or load less at once. "
        f"To be sure, ask the node: `kubectl describe pod POD {_PIPE}`"
    ),
    r"death signal|got signal: \d+|Signal 1 \(SIGHUP": (
        "A signal from outside stopped the launcher: SIGHUP (1) from a closed terminal, or SIGTERM (15) from an "
        f"eviction or a deletion. Run it detached, or see who stopped it: `kubectl describe pod POD {_PIPE}`"
    ),
    r"illegal memory access|unspecified launch failure|misaligned address|_STATUS_(EXECUTION_FAILED|INTERNAL_ERROR)": (
        "A GPU kernel failed. Run it with CUDA_LAUNCH_BLOCKING=1 to see which, and try another version of its library. "
        "If only one node fails, look there for Xid errors"
    ),
    r"DataLoader worker .* exited unexpectedly|abruptly died during map": (
        "A worker process died, most often for memory or /dev/shm. Run with no workers to see its error"
    ),
    r"torch\._(dynamo|inductor)\.exc\.|triton\.compiler\.errors": (
        "The compiler failed. Run it with TORCHDYNAMO_DISABLE=1 to see whether the program works without, "
        "and use the Triton that came with this PyTorch"
    ),
    r"No matching distribution found|ResolutionImpossible": (
        "pip finds no version that fits. Check the requirement, the image's Python, and that the index can be reached"
    ),
    r"\bImportError: ": "A package cannot be loaded. Run `pip check` in the image, and reinstall that package",
    r"Too many open files|received 0 items of ancdata": (
        "Raise the limit on open files (`ulimit -n`), or use fewer loader workers"
    ),
    r"ActorDiedError|RayActorError|WorkerCrashedError|Engine core initialization failed|EngineDeadError": (
        f"This says only that another process died, so give that worker's whole log: `kubectl logs POD {_PIPE}`"
    ),
    r"TCPStore server has shut down|(send|recv)\w+ failed on SocketImpl": (
        f"The first node's store has gone, so give that node's whole log: `kubectl logs POD {_PIPE}`"
    ),
    r"flag provided but not defined": "This build has no such flag. Use manifests and an image of the same version",
    r"BackoffLimitExceeded|ReachedMaxRestarts|reaching max number of restarts|one or more job failures": (
        f"The job says only that its pods failed, so give the log of the first: `kubectl logs POD {_PIPE}`"
    ),
    r"active longer than specified deadline|maximum execution time": (
        "The job ran past its own deadline. Raise that, or find what held it up"
    ),
    r"ChildFailedError|Primary job +terminated|exits with return code": (
        f"The launcher says only that a rank failed, so give its whole log: `kubectl logs POD {_PIPE}`"
    ),
    r"[OP]RTE has lost communication": (
        f"A worker died or was cut off. Ask about the one that it names: `kubectl describe pod POD {_PIPE}`"
    ),
    r"\bSuspended\b": f"See what holds the job: `kubectl describe workloads.kueue.x-k8s.io {_PIPE}`",
    "": f"Give it the pod's state and whole log: `(kubectl describe pod POD; kubectl logs POD) {_PIPE}`",
}
_NO_NETWORK = re.compile(r"Network is unreachable|No route to host|name resolution|not known|resolve host|timed out")


def adapt_to_outside(failure: Failure) -> Failure:
    """Fit the remedy to a failure that did not happen in a run of ours."""
    usual = CAUSES[failure.cause].remedy
    outside = _OUTSIDE_A_RUN.get(failure.cause)
    return failure.model_copy(update={"remedy": failure.remedy.replace(usual, outside)}) if outside else failure


def suggest_correction(exception: Raised) -> str:
    """Return the remedy for an exception of the program's own."""
    if known := choose_by_pattern(load_mistakes(), exception.said):
        return known
    if library := exception.library:
        return (
            f"It was raised inside {library}. Correct the arguments and data that the program gives it; "
            f"if they are right, try another version of {library}."
        )
    return CAUSES["program-error"].remedy


def suggest_next_step(text: str) -> str:
    """Return what to try or to type next, for pasted text that proves no cause."""
    ending = "\n".join(line[:500] for line in text.splitlines()[-200:])
    if known := choose_by_pattern(load_mistakes(), ending):
        return known
    found, advice = next((m, advice) for pattern, advice in _NEXT_COMMANDS.items() if (m := re.search(pattern, ending)))
    return advice.replace("POD", found.groupdict().get("pod", "POD")) + "."


def suggest_reading_log(record: Record, pod: Json | None) -> str:
    """Return the next command to type, for a job whose record proves no cause."""
    namespace = shlex.quote(dig(record.job, "metadata", "namespace", default="default"))
    command = f"logs {shlex.quote(get_name(pod))} --all-containers" if pod else "get events"
    if not (record.changes or record.pods) and record.final_condition:
        return (
            "Its pods are gone, and their logs with them. `tfjob-harness run JOB.yaml --fit` keeps the logs of a new "
            f"attempt, and `kubectl -n {namespace} {command}` may say more of this one."
        )
    if not record.changes:
        return f"Read the rest with `kubectl -n {namespace} {command}`."
    files = [log.file for log in record.logs if pod and log.pod_uid == dig(pod, "metadata", "uid")]
    return f"Read the rest, in the test's artifacts: `less {shlex.join([*files[-1:], 'timeline.txt'])}`."


def blame_embedded_limit(record: Record, failure: Failure) -> Failure:
    """Blame the embedded cluster for a failure that comes from its lacking egress or ClusterIPs."""
    lacks = get_lacks(record.nodes)
    text = "\n".join([failure.summary, *failure.evidence])
    services = (change.object for change in record.changes if change.object["kind"] == "Service")
    routed = next((each for each in services if dig(each, "spec", "clusterIP", default="None") != "None"), None)
    # A Service's name does resolve, so a failed look-up is about something else.
    is_unrouted = failure.cause == "timed-out" or re.search("No route to host|Network is unreachable|timed out", text)
    if routed and is_unrouted and "services" in lacks:
        remedy = (
            f"The Service {get_name(routed)} has a ClusterIP, and {lacks['services']}. "
            "Give the test `requires: [services]`, or the Service `clusterIP: None`."
        )
        # A job that only ran out of time may never have called the Service.
        if failure.cause == "timed-out":
            return failure.model_copy(update={"remedy": f"{remedy} {failure.remedy}"})
    elif failure.cause == "data-download-failed" and _NO_NETWORK.search(text) and "egress" in lacks:
        remedy = "The embedded cluster has no route out. Run with --egress, or give pods the data with --mount."
    else:
        return failure
    return failure.model_copy(update={"blame": Blame.INFRASTRUCTURE, "remedy": remedy})
