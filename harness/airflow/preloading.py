"""In an Airflow of our own, the scheduler imports the harness once, and every task and step is a copy of it.

Otherwise each would spend longer on imports than most steps do on their work.
"""

import importlib
import runpy
import sys
from collections.abc import Callable
from functools import partial

_MODULES = (
    "airflow.sdk.execution_time.task_runner",
    "airflow.providers.standard.decorators.python",
    "airflow.providers.standard.decorators.sensor",
    "harness.airflow.dag",
    "harness.cli",
    "harness.clusters.embedded.boot",
    "harness.clusters.embedded.provider",
    "harness.pipeline.stepping",
)
_is_loaded = False


def load() -> None:
    global _is_loaded
    # Elsewhere, tasks are new processes.
    if sys.platform == "linux":
        from harness.kube.connection import import_client

        for name in _MODULES:
            importlib.import_module(name)
        import_client()
        _is_loaded = True


def command(verb: str) -> Callable[[], None] | None:
    """What `python -m harness VERB` does, if a copy of this process can do it."""
    return partial(_run, verb) if _is_loaded else None


def _run(verb: str) -> None:
    # Not at the top: someone else's Airflow imports this module, and may lack the library.
    from setproctitle import setproctitle

    sys.argv = ["tfjob-harness", verb]
    setproctitle(" ".join(sys.argv))
    runpy.run_module("harness", run_name="__main__")
