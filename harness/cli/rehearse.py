"""The command `rehearse` has the flags of `run`, and says how to read the job's progress."""

from typing import Annotated, Any

from typer import Option

from harness.cli import run


class RehearseCommand(run.RunCommand):
    def list_flags(self) -> dict[str, Any]:
        from harness.tools.rehearse.options import Options

        progress_help = "Find steps and losses with this pattern's two groups, if they are not found without it."
        saves_help = f"Stop a job that goes on after this many checkpoints. Default: {Options().saves}."
        faults_help = f"Rehearse only these faults. Default: {Options().faults}."
        return {
            "faults": Annotated[str | None, Option(metavar="NAME,...", help=faults_help)],
            "progress": Annotated[str | None, Option(metavar="REGEX", help=progress_help)],
            "saves": Annotated[str | None, Option(metavar="N", help=saves_help)],
            **run.make_annotations(hidden=("fit", "repeat", "rerun_failed"), default_specs="none"),
            "airflow": run.AIRFLOW_FLAG,
        }

    def act(self, given: dict[str, Any]) -> None:
        airflow = given.pop("airflow")
        options = {name: given.pop(name) for name in ("faults", "progress", "saves")}
        job = given.pop("job")
        chosen, facts = run.choose_tool_settings("rehearse", options, job, given | {"fit": True})
        run.run_build(chosen, facts, with_airflow=bool(airflow))


def rehearse() -> None:
    """Run a job unbroken, then preempt it, kill it and take its node away, and check that it resumes exactly."""
