"""The `tfjob-harness` command: one module a verb. Each imports its machinery on use, so that --help is quick."""

import sys

import typer

from harness.cli import cache, cluster, doctor, images, run, sweep

app = typer.Typer(
    help="End-to-end tests for a TFJob operator. A failure is always reported, and names its cause.",
    no_args_is_help=True,
    add_completion=False,
    pretty_exceptions_enable=False,
    rich_markup_mode=None,
)
app.command()(run.run)
app.command()(doctor.doctor)
app.command()(sweep.sweep)
app.add_typer(cluster.app, name="cluster")
app.add_typer(images.app, name="images")
app.add_typer(cache.app, name="cache")


def main() -> None:
    try:
        app(prog_name="tfjob-harness")
    except Exception as exception:
        from harness.host import terminal
        from harness.model.failures import explain

        failure = explain(exception)
        terminal.show(f"FAIL {failure.describe()}")
        sys.exit(failure.exit_code)
