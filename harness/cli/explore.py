"""The command `explore` has the flags of `run`, a time budget and a seed."""

from typing import Annotated, Any

from typer import Option

from harness.cli import run


class ExploreCommand(run.RunCommand):
    def list_flags(self) -> dict[str, Any]:
        from harness.tools.explore.options import Options

        minutes_help = f"How long to search. Default: {Options().minutes:g}."
        # These have no effect on a search. A script that passes one set of flags to every command still works.
        unused = ("timeout", "repeat", "retries", "fail_on_flaky", "rerun_failed")
        return {
            "minutes": Annotated[str | None, Option(metavar="N", help=minutes_help)],
            "seed": Annotated[str | None, Option(metavar="S", help="Choose the same scenarios again.")],
            **run.make_annotations(hidden=unused, default_specs="the operator's suite, such as conformance"),
            "airflow": run.AIRFLOW_FLAG,
        }

    def act(self, given: dict[str, Any]) -> None:
        from harness.operators import sources

        airflow = given.pop("airflow")
        options = {name: given.pop(name) for name in ("minutes", "seed")}
        chosen, facts = run.choose_tool_settings("explore", options, given.pop("job"), given)
        if "specs" not in chosen.model_fields_set:
            chosen = chosen.model_copy(update={"specs": (sources.choose_suite(chosen.operator_source).name,)})
        run.run_build(chosen, facts, with_airflow=bool(airflow))


def explore() -> None:
    """Search for the operator's bugs with API faults and unusual orders of events, and write each as a spec."""
