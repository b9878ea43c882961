"""Counters of jobs and of work, in Prometheus's text format and under Kubeflow's and client-go's names."""

import resource
from collections import Counter
from collections.abc import Callable
from pathlib import Path

from reference_operator import serving

_PORT = 8080
_counts: Counter[tuple[str, str, str]] = Counter()
# These describe the work queue and the election, by their names.
samples: dict[str, Callable[[], float]] = {}


def count(what: str, namespace: str, framework: str) -> None:
    _counts[what, namespace, framework] += 1


class _Handler(serving.Handler):
    def do_GET(self) -> None:
        lines = [
            f'training_operator_jobs_{what}_total{{framework="{framework}",job_namespace="{namespace}"}} {total}\n'
            for (what, namespace, framework), total in sorted(_counts.copy().items())
        ]
        lines += [f'{name}{{name="jobs"}} {read()}\n' for name, read in samples.copy().items()]
        pages = int(Path("/proc/self/statm").read_text().split()[1])
        lines.append(f"process_resident_memory_bytes {pages * resource.getpagesize()}\n")
        self.reply("text/plain; version=0.0.4", "".join(lines))


def start() -> None:
    serving.serve(_PORT, _Handler)
