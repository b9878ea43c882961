"""The command `run` has a flag for each setting that declares one."""

import inspect
from collections.abc import Collection
from typing import TYPE_CHECKING, Annotated, Any

import typer
from typer import Argument, Exit, Option
from typer.core import TyperCommand

if TYPE_CHECKING:
    from harness.config.settings import Settings
    from harness.pipeline.builds.build import Build


AIRFLOW_FLAG = Annotated[bool | None, Option("--airflow", help="Run the DAG on a local Airflow.")]


class _GroupedCommand(TyperCommand):
    """Typer groups flags only in the help that it draws with rich."""

    def format_options(self, ctx: Any, formatter: Any) -> None:
        sections: dict[str, list[tuple[str, str]]] = {"Arguments": [], "Options": []}
        for param in self.get_params(ctx):
            if row := param.get_help_record(ctx):
                title = getattr(param, "rich_help_panel", None) or f"{param.param_type_name.title()}s"
                sections.setdefault(title, []).append(row)
        for title, rows in sections.items():
            with formatter.section(title):
                formatter.write_dl(rows)


class RunCommand(TyperCommand):
    """The flags are made only when `run` is used, since importing the settings would slow every other command."""

    def list_flags(self) -> dict[str, Any]:
        return make_annotations(has_against=True) | {"airflow": AIRFLOW_FLAG}

    def act(self, given: dict[str, Any]) -> None:
        with_airflow = bool(given.pop("airflow"))
        job_name, overrides = given.pop("job"), _read_overrides(given)
        chosen, facts = _choose(job_name, overrides)
        if not chosen.against:
            run_build(chosen, facts, with_airflow=with_airflow)
            return
        from harness.cli import against

        _report(*against.run(chosen, facts, lambda: _load(job_name, overrides), with_airflow=with_airflow))

    def make_context(self, *arguments: Any, **options: Any) -> Any:
        def invoke(**given: Any) -> None:
            from harness.cli import actions

            with actions.watch():
                self.act(given)

        parameters = [
            inspect.Parameter(name, inspect.Parameter.KEYWORD_ONLY, default=None, annotation=annotation)
            for name, annotation in self.list_flags().items()
        ]
        invoke.__signature__ = inspect.Signature(parameters)  # type: ignore[attr-defined]
        app = typer.Typer(add_completion=False, rich_markup_mode=None)
        app.command(self.name, cls=_GroupedCommand, help=self.help)(invoke)
        return typer.main.get_command(app).make_context(*arguments, **options)


# Typer takes the command's help from this function, and RunCommand does the work.
def run() -> None:
    """Provision a cluster, deploy the operator, run tests, tear down and publish."""


def make_annotations(
    hidden: Collection[str] = (), default_specs: str = "", *, has_against: bool = False
) -> dict[str, Any]:
    """Return what typer needs for each flag, by its setting's name. The settings check the values themselves."""
    from harness.config import fields
    from harness.config.settings import Settings

    specs = Settings.model_fields["specs"]
    specs_help = f"{specs.description} Default: {default_specs or specs.default[0]}."
    specs_help += " With -, they are read from standard input."
    found: dict[str, Any] = {"specs": Annotated[list[str] | None, Argument(metavar="[SPEC]...", help=specs_help)]}
    for flag in fields.list_flags(Settings):
        if flag.setting == "against" and not has_against:
            continue
        declared = flag.declaration
        text = declared.help
        kind: Any = str if declared.metavar else bool
        if isinstance(flag.default, tuple | dict):
            kind = list[str]
            text += " Repeatable."
        if default := fields.describe_default(flag.default, declared):
            text += f" Default: {default}."
        option = Option(
            flag.option,
            metavar=declared.metavar or None,
            help=text,
            show_default=False,
            hidden=flag.setting in hidden,
            rich_help_panel=declared.group,
        )
        found[flag.setting.replace(".", "__")] = Annotated[kind | None, option]
    job_help = "Take the settings of this scheduled job of harness.toml."
    return found | {"job": Annotated[str | None, Option("--job", metavar="NAME", help=job_help)]}


def choose_settings(job_name: str | None, given: dict[str, Any]) -> "tuple[Settings, dict[str, str]]":
    """Return the run's settings, and the facts that go into its metadata."""
    return _choose(job_name, _read_overrides(given))


def _read_overrides(given: dict[str, Any]) -> dict[str, Any]:
    from harness.specs.reading import piped

    overrides: dict[str, Any] = {}
    for name, value in (given | {"specs": piped.save_for_build(given["specs"] or [])}).items():
        table, _, key = name.rpartition("__")
        target = overrides.setdefault(table, {}) if table else overrides
        target[key] = None if value == [] else value
    return overrides


def _load(job_name: str | None, overrides: dict[str, Any]) -> "Settings":
    from harness.config import settings

    if job_name is None:
        return settings.load(overrides)
    from harness.service import run_settings

    return settings.load(overrides, base=run_settings.find_job(job_name).layers)


def _choose(job_name: str | None, overrides: dict[str, Any]) -> "tuple[Settings, dict[str, str]]":
    from harness.host import terminal
    from harness.pipeline.builds import rerun

    chosen = _load(job_name, overrides)
    terminal.show_log(verbose=chosen.verbose)
    if chosen.rerun_failed:
        chosen = rerun.select_failed_tests(chosen)
    if job_name is None:
        return chosen, {}
    from harness.service import run_settings

    return run_settings.name_command_run(run_settings.find_job(job_name), chosen)[:2]


def choose_tool_settings(
    tool: str, options: dict[str, Any], job_name: str | None, given: dict[str, Any]
) -> "tuple[Settings, dict[str, str]]":
    """Publish a tool's build as JOB-TOOL, since its cases must not stand for the tests of the ordinary job."""
    from harness.service import run_settings

    chosen, facts = choose_settings(job_name, given | {"tool": tool, "tool_options": options})
    chosen = chosen.model_copy(update={"against": None})
    is_jobs_own_tool = job_name and run_settings.find_job(job_name).settings.tool == tool
    if is_jobs_own_tool or given["job_name"]:
        return chosen, facts
    return chosen.model_copy(update={"job_name": f"{job_name or chosen.job_name}-{tool}"}), {}


def run_build(chosen: "Settings", facts: dict[str, str], *, with_airflow: bool) -> None:
    from harness.pipeline.drivers import in_process
    from harness.pipeline.engine import executor

    if with_airflow:
        from harness.airflow import launcher

        build = launcher.run(chosen, facts)
    else:
        build = in_process.supervise(chosen, facts | {"driver": "cli"}, executor.run_all)
    _report(build)


def _report(build: "Build", comparison: str = "") -> None:
    """Show how the build ended, and exit with its code."""
    from harness.cli import actions
    from harness.formats import prow
    from harness.host import terminal
    from harness.pipeline.builds import bucket_sync, debugging, flaky_tests
    from harness.reports import console

    verdict = build.verdict()
    if comparison:
        terminal.show(f"\n{comparison}")
    summary = console.format_summary(verdict, flaky_tests.describe(build, verdict))
    for line in f"{summary}\n{debugging.describe(build, verdict)}".splitlines():
        terminal.show(line)
    uploaded = build.bucket and bucket_sync.BucketSync(build, 1).is_complete()
    place = build.address if uploaded and build.address else str(build.folder.root)
    if (page := build.folder.artifacts / prow.PAGE).exists():
        terminal.show(f"Page:    {page.as_uri()}")
    terminal.show(f"Results: {place}")
    if build.bucket and not uploaded:
        terminal.show(f"They are not yet in the bucket. To upload them: tfjob-harness sweep --results {build.bucket}")
    actions.report(build, comparison, place)
    raise Exit(verdict.exit_code)
