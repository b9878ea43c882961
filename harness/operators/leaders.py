"""Say which of an operator's programs wait for a lease. Their pods are ready long before they act."""

import re

from harness.host.deadline import GracePeriod
from harness.kube import paths
from harness.kube.client import Kube
from harness.model.failures import error
from harness.model.objects import dig, get_name
from harness.operators import inspection
from harness.operators.installation import Installation
from harness.operators.work_queues import WorkQueues

_FORBIDDEN = re.compile(r"^.*leases\S* .*is forbidden.*$", re.MULTILINE)
# A new role takes a moment to count, so one refusal says little.
_REFUSALS = 2
_USUAL_LEASE_SECONDS = 15


class Leaders:
    def __init__(self, kube: Kube, installation: Installation, queues: WorkQueues) -> None:
        self._kube = kube
        self._installation = installation
        self._queues = queues
        self._abandoned = GracePeriod()

    def list_waiting(self) -> list[str]:
        """Return the paths of the workloads that have no leader yet. Raise if one may not take its lease."""
        sample = self._queues.read(self._installation, self._kube.deadline, is_fresh=True)
        unseen = [path for path, pods in sample.programs.items() if not pods]
        leases = {key: seconds for path in unseen for key, seconds in self._find_stale_leases(path).items()}
        # A lease that nobody takes over was left by a pod that had other flags.
        expired = self._abandoned.list_expired({key: 2 * seconds for key, seconds in leases.items()})
        waiting = [*sample.list_leaderless(), *(key[0] for key in leases if key not in expired)]
        for path in waiting:
            for log in inspection.read_recent_logs(self._kube, inspection.list_running_pods(self._kube, path)):
                if len(refusals := _FORBIDDEN.findall(log.text)) >= _REFUSALS:
                    summary = f"{path.rpartition('/')[2]} may not take its lease, so none of its pods acts"
                    remedy = "Let its service account get, create and update leases in coordination.k8s.io."
                    raise error("operator-misbehaved", summary, refusals[-1:], remedy=remedy)
        return waiting

    def _find_stale_leases(self, path: str) -> dict[tuple[str, str], float]:
        """Return how long each lease lasts that a former pod of the workload holds. A holder starts with its name."""
        *_, namespace, _, name = path.split("/")
        pods = list(map(get_name, inspection.list_running_pods(self._kube, path)))
        of_workload = re.compile(rf"{re.escape(name)}(-[a-z0-9]+){{1,2}}")
        found = {}
        for lease in self._kube.items_if_allowed(
            paths.collection(paths.group("coordination.k8s.io/v1"), "leases", namespace)
        ):
            holder = dig(lease, "spec", "holderIdentity", default="").partition("_")[0]
            if pods and of_workload.fullmatch(holder) and holder not in pods:
                found[path, holder] = dig(lease, "spec", "leaseDurationSeconds", default=_USUAL_LEASE_SECONDS)
        return found
