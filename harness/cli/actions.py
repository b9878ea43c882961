"""In GitHub Actions, the commands that run builds tell the workflow how they ended."""

import contextlib
from collections.abc import Iterator
from pathlib import Path

from typer import Exit

from harness.host import terminal
from harness.model.failures import explain
from harness.pipeline.builds.build import Build
from harness.reports import github


@contextlib.contextmanager
def watch() -> Iterator[None]:
    if not github.is_running_here():
        yield
        return
    with github.stop_commands():
        try:
            yield
        except Exit:
            raise
        except Exception as exception:
            # It is shown here, since it may quote a file or a program, and commands are obeyed again afterwards.
            terminal.log.debug("the command failed", exc_info=True)
            failure = explain(exception)
            terminal.show(f"FAIL {failure.describe()}")
            github.annotate([github.format_error(failure)])
            github.write_summary(github.render_refusal(failure))
            raise Exit(failure.exit_code) from None


def report(build: Build, comparison: str, results: str) -> None:
    if not github.is_running_here():
        return
    recipes = build.settings.build.values()
    sources = [path for each in recipes for path in each.sources]
    sources += [each.context or each.dockerfile for each in recipes if each.dockerfile]
    files = github.UserFiles({test.name: test.source for test in build.plan.tests}, list(map(Path, sources)))
    verdict = build.verdict()
    github.annotate(github.list_annotations(verdict, files))
    github.write_summary(github.render_summary(verdict, build.plan.given_baseline, comparison, results))
