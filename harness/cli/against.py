"""`run --against` runs two builds, and shows how they differ."""

from collections.abc import Callable

from harness.config.settings import Settings
from harness.formats import prow
from harness.host.terminal import log_and_ignore
from harness.model.failures import HarnessError, bad_input
from harness.pipeline.builds.build import Build
from harness.pipeline.drivers import against
from harness.tools.compare import text
from harness.tools.compare.compare import compare_builds

# These differ because of how the two builds are run, and not because of the change.
_OF_THE_RUN = (against.AGAINST_KEY, prow.SELECTION_KEY, prow.CHANGES_KEY, "commit", "baseline", "keep", "reuse")


def run(
    chosen: Settings, facts: dict[str, str], load_settings: Callable[[], Settings], *, with_airflow: bool
) -> tuple[Build, str]:
    """Return today's build, and its comparison with the other."""
    if with_airflow or chosen.tool:
        other = "--airflow" if with_airflow else f"the tool {chosen.tool}"
        raise bad_input(f"--against does not go with {other}", remedy="Leave out one of them.")
    runs = against.run_both(chosen, facts | {"driver": "cli"}, load_settings)
    # Builds with no test in common cannot be compared, and each test has said why it was not.
    with log_and_ignore((HarnessError, OSError), "compare the two builds"):
        return runs.new, _compare(runs)
    return runs.new, ""


def _compare(runs: against.BothBuilds) -> str:
    if not runs.old or runs.new.stop.is_set():
        return ""
    comparison = compare_builds([str(build.folder.root) for build in (runs.old, runs.new)], runs.new.settings.results)
    rows = {name: tuple(each.replace(runs.old_top, "") for each in row) for name, row in comparison.set_up.items()}
    set_up = {name: row for name, row in rows.items() if len(set(row)) > 1 and name not in _OF_THE_RUN}
    heading = f"A is {runs.new.facts[against.AGAINST_KEY]}, and B is the working folder."
    return f"{heading}\n{text.render_differences(comparison.model_copy(update={'set_up': set_up}))}"
