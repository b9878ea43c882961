"""Decide when to give up on an operator's or an add-on's pods that cannot start."""

import re

from harness.diagnosis import grace
from harness.diagnosis.obstacles import find_obstacles
from harness.host.deadline import GracePeriod
from harness.kube.client import Kube
from harness.model.failures import Failure
from harness.model.objects import Json, find_condition, get_name
from harness.model.record import Record
from harness.operators import inspection
from harness.operators.installation import Installation

_NOT_MADE_YET = re.compile(r'(secret|configmap) "[^"]+" not found|non-existent \w+ key|couldn\'t find key')
# Once the object is there, the kubelet may take two minutes to try the mount again.
_SECRET_SECONDS = grace.LONG + grace.MEDIUM


class StartupWatch:
    """A webhook's certificate is often made by a Job or by cert-manager, while its pod already waits to mount it."""

    def __init__(self, kube: Kube, installation: Installation) -> None:
        self._kube = kube
        self._job_paths = [path for path in installation.paths if path.startswith("/apis/batch/") and "/jobs/" in path]
        self._grace_period = GracePeriod()

    def find_overdue(self, record: Record) -> Failure | None:
        """Return an obstacle that has lasted for too long."""
        if certain := next((found for found in find_obstacles(record) if found.failure.image and not found.wait), None):
            return certain.failure
        lasting = _list_lasting(record)
        awaited = [failure for failure in lasting if _NOT_MADE_YET.search(failure.summary)]
        lasting = [failure for failure in lasting if failure not in awaited]
        jobs = list(filter(None, map(self._kube.find, self._job_paths))) if awaited else []
        awaited = [failure.add_evidence(*_describe_failed(jobs)) for failure in awaited]
        if running := [job for job in jobs if not (find_condition(job, "Complete") or find_condition(job, "Failed"))]:
            awaited = []
            pods = inspection.list_workload_pods(self._kube, *running)
            lasting += _list_lasting(record.model_copy(update={"pods": tuple(pods)}))
        found = {(each.cause, grace.SHORT): each for each in reversed(lasting)}
        found |= {(each.cause, _SECRET_SECONDS): each for each in reversed(awaited)}
        overdue = self._grace_period.list_expired({key: key[1] for key in found})
        return found[overdue[-1]] if overdue else None


def _describe_failed(jobs: list[Json]) -> list[str]:
    return [
        f"The Job {get_name(job)} has failed ({failed.get('reason')}), and may be what should have made it."
        for job in jobs
        if (failed := find_condition(job, "Failed"))
    ]


def _list_lasting(record: Record) -> list[Failure]:
    return [found.failure for found in find_obstacles(record) if found.wait <= grace.SHORT]
