"""Call a pod until it gives the answer that a step expects."""

from harness.diagnosis.pod_history import is_terminating
from harness.host.patterns import is_found
from harness.kube import paths
from harness.kube.client import Kube
from harness.kube.proxy import call_pod, probe_port
from harness.model.failures import HarnessError
from harness.model.objects import Json, dig, get_name
from harness.model.text import get_last_lines
from harness.operators.control import OperatorControl
from harness.runner.steps.waits import Waiter
from harness.specs.schema.checks import Check
from harness.specs.schema.steps import Http


def wait_for_answer(
    kube: Kube, waiter: Waiter, operator: OperatorControl, where: str, request: Http, within: float | None
) -> Json:
    """Return the pod that gave the right answer."""
    who = request.replica or request.pod or "the operator"
    answered = []
    probed: set[str] = set()

    def list_pods() -> list[Json]:
        if request.replica:
            return waiter.peek().children("Pod", request.replica)
        if request.pod:
            return list(filter(None, [kube.find(waiter.get_path(f"pod/{request.pod}"))]))
        return operator.list_pods()

    def find_reasons(_: object) -> list[str]:
        found = [f"{who} has no running pod"]
        for pod in (pod for pod in list_pods() if dig(pod, "status", "phase") == "Running"):
            status, text = call_pod(kube, pod, request.port, request.path)
            # A firewall may be dropping the call, and then no wait would help.
            if not status and get_name(pod) not in probed:
                probed.add(get_name(pod))
                _check_port(kube, pod, request)
            if status != request.status:
                found = [f"{who} answers {request.path} on port {request.port} with HTTP {status}", text]
            elif request.matches and not is_found(request.matches, text, multiline=True):
                found = [f"{who}'s answer to {request.path} does not match {request.matches}", *get_last_lines(text, 9)]
            else:
                answered.append(pod)
                return []
        return found

    # A pod that runs may change its answer at any time, but an idle operator will not.
    awaited = [Check(replica=request.replica, phase="Running")] if request.replica else []
    waiter.wait_until(where, find_reasons, within, awaited=None if request.pod else awaited)
    waiter.advance_to_now()
    return answered[0]


def _check_port(kube: Kube, pod: Json, request: Http) -> None:
    # The address of a pod that has ended is silent too, and it may end during the long call.
    try:
        if _is_still_up(kube, pod):
            probe_port(kube, paths.of_pod(pod), request.port, request.path)
    except HarnessError:
        if _is_still_up(kube, pod):
            raise


def _is_still_up(kube: Kube, pod: Json) -> bool:
    # A confined user may list pods without the right to get one.
    query = {"fieldSelector": f"metadata.name={get_name(pod)}"}
    listed = kube.request("GET", paths.core("pods", pod["metadata"]["namespace"]), query=query)["items"]
    fields = ("metadata", "uid"), ("status", "phase"), ("status", "podIP")
    return any(
        all(dig(now, *field) == dig(pod, *field) for field in fields) for now in listed if not is_terminating(now)
    )
