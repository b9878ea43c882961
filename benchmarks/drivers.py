"""Compare the smoke suite under Airflow with the plain command."""

from pathlib import Path

from benchmarks.measuring import compare, harness, judge
from harness.service import scheduled_jobs
from tests.support.service import Service


def main() -> None:
    # No job is scheduled, so that only the triggered runs use the machine.
    Path("harness.toml").write_text('cluster = "embedded"\n[jobs]\n')
    harness("run", "--airflow")
    plain = {"baseline: run": lambda: harness("run").seconds}
    alone, cold = compare(plain | {"run --airflow": lambda: harness("run", "--airflow").seconds}).values()
    judge("as long, starting Airflow too", cold / alone, 1.4, "times")

    with Service(Path.cwd()).running() as service:
        service.ended(scheduled_jobs.JANITOR)
        (warm,) = compare({"trigger": lambda: harness("trigger").seconds}).values()
    judge("added, with Airflow up", warm - alone, 15, "s")
