"""Read what a controller's Prometheus metrics say of its work queues, under the names of client-go."""

import re
from collections import defaultdict
from typing import NamedTuple

# A newline is found many times faster than the start of a line.
_SAMPLE = re.compile(
    r"\n(workqueue_(?:adds_total|work_duration_seconds_count|longest_running_processor_seconds)"
    r"|controller_runtime_(?:max_concurrent_reconciles|reconcile_errors_total)|leader_election_master_status)"
    r'\{[^}\n]*?\b(?:name|controller)="([^"\n]*)"[^}\n]*\} (\d[\d.]*(?:e[-+]?\d+)?)$',
    re.MULTILINE,
)


class Queue(NamedTuple):
    # An item that waits already is not added again, so each addition is finished exactly once.
    added: float
    finished: float
    # This is 0 if it is not known.
    workers: float = 0
    # The oldest pass that is still running has taken this long.
    longest_seconds: float = 0
    errors: float = 0

    @property
    def is_idle(self) -> bool:
        return self.finished >= self.added


class ProgramMetrics(NamedTuple):
    queues: dict[str, Queue]
    # This is None if the program takes part in no election.
    is_leading: bool | None = None


def parse(text: str) -> ProgramMetrics:
    values: defaultdict[str, defaultdict[str, float]] = defaultdict(lambda: defaultdict(float))
    for metric, name, value in _SAMPLE.findall(f"\n{text}"):
        values[metric][name] += float(value)
    workers = values["controller_runtime_max_concurrent_reconciles"]
    # Libraries have queues too, which no worker may ever drain. controller-runtime says which are controllers'.
    names = [name for name in values["workqueue_adds_total"] if name in workers or not workers]
    queues = {
        name: Queue(
            values["workqueue_adds_total"][name],
            values["workqueue_work_duration_seconds_count"][name],
            workers.get(name, 0),
            values["workqueue_longest_running_processor_seconds"][name],
            values["controller_runtime_reconcile_errors_total"][name],
        )
        for name in names
    }
    elections = values["leader_election_master_status"]
    return ProgramMetrics(queues, any(elections.values()) if elections else None)
