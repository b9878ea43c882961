"""These commands explain failures, show the history of builds, and compare them."""

import gc
import json
import os
import re
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

from typer import Argument, Exit, Option

from harness.cli.kinds import KindFiles, load_kinds

if TYPE_CHECKING:
    from harness.model.failures import Failure
    from harness.model.kinds.base import JobKind

_LIVE = re.compile(r"([A-Za-z.]+)/([a-z0-9][a-z0-9.-]*)")
_LIVE_SECONDS = 15


def diagnose(
    subject: Annotated[str, Argument(metavar="FILE|DIR|-|tfjob/NAME", show_default=False)],
    as_json: Annotated[bool, Option("--json", help="Print the diagnosis as JSON.")] = False,
    namespace: Annotated[
        str | None, Option("--namespace", "-n", metavar="NAME", help="The live job's namespace.")
    ] = None,
    kubeconfig: Annotated[Path | None, Option(metavar="PATH", help="The kubeconfig for a live job.")] = None,
    context: Annotated[str | None, Option(metavar="NAME", help="The context for a live job.")] = None,
    kind_files: KindFiles = None,
) -> None:
    """Name the cause of a failure, from logs or kubectl's output, a saved build, or a live job. It only reads."""
    from harness.host import terminal
    from harness.model.kinds.registry import find_kind_by_resource
    from harness.model.text import make_printable

    load_kinds(kind_files)
    by_case: dict[str, Failure] = {}
    live = None if os.path.lexists(subject) else _LIVE.fullmatch(subject)
    if live and (kind := find_kind_by_resource(live[1])):
        flags = {"namespace": namespace, "kubeconfig": kubeconfig, "context": context}
        failure = _diagnose_live_job(kind, live[2], flags)
    else:
        failure, by_case = _diagnose_saved(subject)

    if as_json:
        cases = [{"case": name, **_to_json(each)} for name, each in by_case.items()]
        terminal.write_output(json.dumps(_to_json(failure) | ({"failures": cases} if cases else {}), indent=2))
    elif not failure:
        terminal.write_output("Nothing failed.")
    else:
        titled = {f"{name}\n": each for name, each in by_case.items()} or {"": failure}
        text = "\n\n".join(f"{title}{each.describe()}\nTo blame: {each.blame}" for title, each in titled.items())
        terminal.write_output(make_printable(text))


def _to_json(failure: "Failure | None") -> dict[str, Any]:
    if not failure:
        return {"cause": None, "blame": None, "summary": "nothing failed", "evidence": [], "remedy": None}
    return failure.model_dump(include={"cause", "blame", "summary", "evidence", "remedy"})


def _diagnose_saved(subject: str) -> "tuple[Failure | None, dict[str, Failure]]":
    """Return the first failure and, for a build, every failure by its case."""
    from harness.diagnosis import files

    path = Path(subject)
    if subject == "-":
        return files.diagnose_file(None), {}
    if not path.is_dir() and path.name != "record.json":
        return files.diagnose_file(path), {}

    from harness.tools.diagnose import diagnose_test, find_latest_build, list_failures

    if not path.is_dir() or (path / "record.json").is_file():
        return diagnose_test(path if path.is_dir() else path.parent), {}
    if build := find_latest_build(path):
        by_case = list_failures(build)
        return next(iter(by_case.values()), None), by_case
    return files.diagnose_folder(path), {}


def _diagnose_live_job(kind: "JobKind", name: str, flags: dict[str, Any]) -> "Failure | None":
    from harness.config import settings
    from harness.config.layers import combine, drop_unset, load_base_layers
    from harness.diagnosis.job_causes import diagnose_record
    from harness.host.deadline import Deadline
    from harness.kube.client import Kube
    from harness.kube.connection import Connection
    from harness.runner.recording.existing_job import take_snapshot

    # The other settings are for builds, and may not suit an existing cluster.
    base = load_base_layers(settings.Settings)
    shared = {origin: {name: layer[name] for name in flags.keys() & layer} for origin, layer in base.items()}
    chosen = combine(settings.Settings, shared | {"the command line": drop_unset(flags) | {"cluster": "existing"}})
    kube = Kube(Connection(chosen.kubeconfig, chosen.context), Deadline(_LIVE_SECONDS))
    namespace = chosen.namespace or kube.connection.default_namespace
    return diagnose_record(take_snapshot(kube, kind, namespace, name))


def report(
    results: Annotated[str | None, Option(metavar="DIR|gs://BUCKET", help="Where the builds are.")] = None,
    job_name: Annotated[
        list[str] | None, Option(metavar="NAME", help="Show only this job, which may hold * and ?. Repeatable.")
    ] = None,
    builds: Annotated[int, Option(metavar="N", min=1, help="How many of each job's latest builds to read.")] = 1000,
    out: Annotated[
        Path | None, Option(metavar="DIR", help="Where the site goes. Default: report; with --json, nowhere.")
    ] = None,
    as_json: Annotated[bool, Option("--json", help="Print the data instead of the table.")] = False,
) -> None:
    """Show each job's history: what fails, why, since when, and what is flaky."""
    from harness.config import settings
    from harness.history import stats
    from harness.host import terminal
    from harness.reports import table
    from harness.reports.html import site
    from harness.tools.report import read_history

    # All that it reads is kept to the end, and searching it for garbage would be a third of the work.
    gc.disable()
    report = read_history(settings.load({"results": results}).results, job_name or (), builds)
    if as_json:
        for piece in stats.render_json(report):
            terminal.write_output(piece.encode())
    else:
        terminal.write_output(table.render(report))
    if out or not as_json:
        terminal.show(f"\nSite: {site.write(report, out or Path('report')).absolute().as_uri()}")


def compare(
    builds: Annotated[
        list[str],
        Argument(metavar="BUILD...", help="A build's folder, address or id, or the name of a job or a matrix."),
    ],
    results: Annotated[str | None, Option(metavar="DIR|gs://BUCKET", help="Where the builds are.")] = None,
    out: Annotated[
        Path | None,
        Option(metavar="FILE", help="Where the page goes. Default: report/compare.html; with --json, nowhere."),
    ] = None,
    as_json: Annotated[bool, Option("--json", help="Print the data instead of the text.")] = False,
) -> None:
    """Compare builds with the first: their set-up, what broke or was fixed, and metrics. A regression exits with 1."""
    from harness.config import settings
    from harness.host import terminal
    from harness.model.failures import bad_input
    from harness.tools.compare import comparison_page, text
    from harness.tools.compare.compare import compare_builds

    try:
        comparison = compare_builds(builds, settings.load({"results": results}).results)
    except OSError as problem:
        raise bad_input(
            f"the builds cannot be read: {problem}", remedy="Check the path and its permissions."
        ) from problem
    terminal.write_output(comparison.model_dump_json(indent=2) if as_json else text.render(comparison))
    if out or not as_json:
        page = comparison_page.write(comparison, out or Path("report", "compare.html"))
        terminal.show(f"Page: {page.absolute().as_uri()}")
    if comparison.has_regression:
        raise Exit(1)
