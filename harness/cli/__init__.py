"""This is the `tfjob-harness` command. Each subcommand imports what it needs on use, so that --help is quick."""

import gc
import io
import os
import sys
from collections.abc import Callable
from typing import Annotated

import typer

from harness.cli import bisect, explore, host, rehearse, results, run, service, specs

_VERBOSE = "TFJOB_HARNESS_VERBOSE"
app = typer.Typer(no_args_is_help=True, add_completion=False, pretty_exceptions_enable=False, rich_markup_mode=None)


def _print_version(is_wanted: bool) -> None:
    if is_wanted:
        import importlib.metadata

        from harness.host import terminal

        terminal.write_output(f"tfjob-harness {importlib.metadata.version('tfjob-harness')}")
        raise typer.Exit


@app.callback()
def _apply_global_options(
    _version: Annotated[
        bool, typer.Option("--version", callback=_print_version, is_eager=True, help="Print the version and exit.")
    ] = False,
    verbose: Annotated[
        bool,
        typer.Option("--verbose", envvar=_VERBOSE, help="Also print commands, API requests and tracebacks."),
    ] = False,
) -> None:
    """End-to-end tests for Kubeflow's training operators. A failure is always reported, and names its cause."""
    from harness.config import layers
    from harness.host import network

    network.set_offline(layers.is_offline_by_default())
    if verbose:
        from harness.host import terminal

        # The variable makes it a setting of any build, and reaches the processes that this one starts.
        os.environ[_VERBOSE] = "true"
        terminal.show_log(verbose=True)


def _add_group(name: str, text: str, **commands: Callable[..., None]) -> None:
    group = typer.Typer(help=text, no_args_is_help=True)
    app.add_typer(group, name=name)
    for verb, function in commands.items():
        group.command(verb)(function)


app.command("run", cls=run.RunCommand)(run.run)
app.command("rehearse", cls=rehearse.RehearseCommand)(rehearse.rehearse)
app.command("explore", cls=explore.ExploreCommand)(explore.explore)
app.command("validate")(specs.validate)
app.command("list")(specs.list_tests)
app.command("convert")(specs.convert)
app.command("faults")(specs.list_faults)
app.command("diagnose")(results.diagnose)
app.command("report")(results.report)
app.command("compare")(results.compare)
app.command("bisect", cls=bisect.BisectCommand)(bisect.bisect)
app.command("airflow")(service.serve)
app.command("trigger")(service.trigger_run)
app.command("sweep")(service.sweep)
app.command("step", hidden=True)(service.run_step)
app.command("doctor")(host.doctor)
_add_group(
    "cluster",
    "Manage the clusters that are kept on this host.",
    up=host.start_cluster,
    down=host.delete_clusters,
    list=host.list_clusters,
)
_add_group("images", "Manage the built-in images.", push=host.push_images)
_add_group("cache", "Manage the cache of programs and images.", clean=host.clean_cache)


def main() -> None:
    # Imports make many objects and no garbage. By default, searching them for it takes a fifth of the start.
    gc.set_threshold(100_000)
    # A path or a log can hold characters that the terminal's encoding lacks.
    if isinstance(sys.stdout, io.TextIOWrapper) and sys.stdout.errors == "strict":
        sys.stdout.reconfigure(errors="backslashreplace")
    try:
        app(prog_name="tfjob-harness")
    except Exception as exception:
        from harness.host import terminal
        from harness.model.failures import explain

        terminal.log.debug("the command failed", exc_info=True)
        failure = explain(exception)
        terminal.show(f"FAIL {failure.describe()}")
        sys.exit(failure.exit_code)
    finally:
        # This skips the garbage collection at exit.
        gc.freeze()
