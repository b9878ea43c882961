"""These commands check, list and convert specs, and list the bugs that they catch. None needs a cluster."""

import contextlib
import json
import os
from collections.abc import Iterator
from pathlib import Path
from typing import Annotated

from typer import Argument, Exit, Option

from harness.cli.kinds import KindFiles, load_kinds

_SETTINGS_FILE = "harness.toml"


def validate(
    specs: Annotated[
        list[str] | None,
        Argument(
            metavar="[SPEC]...",
            help="Files, folders, bundled suites, a harness.toml, or - for standard input. Default: harness.toml.",
        ),
    ] = None,
    var: Annotated[list[str] | None, Option(metavar="NAME=VALUE", help="Set a variable. Repeatable.")] = None,
    kind: KindFiles = None,
    fit: Annotated[bool, Option("--fit", help="Also say how `run --fit` would change each job.")] = False,
    schema: Annotated[bool, Option("--schema", help="Print the JSON Schema of a spec, for editors.")] = False,
) -> None:
    """Report every problem in these specs, with its file and line, or in harness.toml. Needs no cluster."""
    from harness.host import terminal
    from harness.model.causes import CAUSES
    from harness.model.failures import EXIT_BAD_INPUT, HarnessError, bad_input
    from harness.model.text import make_printable, pluralise
    from harness.specs.reading import documents

    if schema:
        from harness.specs.schema import json_schema

        terminal.write_output(json.dumps(json_schema.generate(), indent=1))
        return
    sources = specs or []
    if not sources and os.path.lexists(_SETTINGS_FILE):
        sources = [_SETTINGS_FILE]
    if not sources or not all("=" in assignment for assignment in var or []):
        summary = f"it takes SPEC... or a {_SETTINGS_FILE}, and --var NAME=VALUE"
        raise bad_input(summary, remedy="See `tfjob-harness validate --help`.")
    settings_files = [source for source in sources if source.lower().endswith(".toml")]
    notes: list[str] = []
    problems: list[str] = []
    checked = [_check_settings_file(Path(source), problems, notes) for source in settings_files]
    remedy = "Correct them; docs/settings.md and docs/airflow.md describe the file."
    if spec_sources := [source for source in sources if source not in settings_files]:
        try:
            load_kinds(kind)
            variables = dict(each.split("=", 1) for each in var or [])
            checked.append(_check_specs(spec_sources, variables, problems, notes, fit=fit))
            remedy = CAUSES["invalid-job-spec"].remedy
        except HarnessError as refusal:
            problems += documents.list_problems(refusal)
            remedy = refusal.failure.remedy
    problems = list(dict.fromkeys(problems))
    for line in (*(f"note: {note}" for note in dict.fromkeys(notes)), *problems):
        terminal.write_output(make_printable(line))
    if problems:
        terminal.write_output(f"{pluralise(len(problems), 'problem')}. {remedy}")
        raise Exit(EXIT_BAD_INPUT)
    terminal.write_output(make_printable(f"{', '.join(checked)}, and no problems."))


def _check_specs(
    sources: list[str], variables: dict[str, str], problems: list[str], notes: list[str], *, fit: bool
) -> str:
    """Add to the problems and the notes, and say what was checked."""
    from harness.model.changes import describe_changes
    from harness.model.text import pluralise
    from harness.specs import loading
    from harness.specs.fitting.obstacles import explain_need_of_fit

    with _save_pipes(sources) as saved:
        loaded = loading.load_selected(saved, variables, [], [], notes)
    replaced: dict[str, str] = {}
    # Loading the settings is slow, and they matter only if they replace a placeholder.
    if any(problem.image for spec in loaded for problem in spec.template_problems):
        from harness.config import settings

        replaced = settings.load({}).images
    problems += [problem for spec in loaded for problem in spec.list_template_problems(replaced)]
    if fit:
        from harness.config import settings
        from harness.pipeline.builds.cases import fit_spec

        chosen = settings.load({"fit": True})
        loaded = [fit_spec(spec, chosen) for spec in loaded]
    for spec in loaded:
        found = [*describe_changes(spec.changes), *filter(None, [explain_need_of_fit(spec)])]
        notes += [*spec.notices, *(f"{spec.name}: {line}" for line in found)]
    return pluralise(len(loaded), "test")


def _check_settings_file(path: Path, problems: list[str], notes: list[str]) -> str:
    """Add to the problems and the notes, and say what was checked."""
    from harness.model.text import pluralise
    from harness.service import checking

    if not os.path.lexists(path):
        problems.append(f"{path}: no such file")
    elif path.name != _SETTINGS_FILE:
        problems.append(f"{path}: settings are read only from a file named {_SETTINGS_FILE}")
    else:
        # Its paths are relative to the folder where a run would find it.
        with contextlib.chdir(path.parent):
            found = checking.check_file()
        place = f"in {path.parent}: " if path.parent != Path() else ""
        problems += [place + problem for problem in found.problems]
        notes += [place + note for note in found.notes]
        return f"{path} with {pluralise(len(found.jobs), 'scheduled job')}"
    return str(path)


@contextlib.contextmanager
def _save_pipes(sources: list[str]) -> Iterator[list[str]]:
    import tempfile

    from harness.specs.reading import piped

    if not any(map(piped.is_pipe, sources)):
        yield sources
        return
    with tempfile.TemporaryDirectory() as folder:
        yield piped.save(sources, Path(folder))


def list_tests(
    specs: Annotated[
        list[str] | None, Argument(metavar="[SPEC]...", help="Files, folders or suites. Default: every bundled suite.")
    ] = None,
    select: Annotated[
        list[str] | None, Option(metavar="NAME", help="List only this test, which may hold * and ?.")
    ] = None,
    tag: Annotated[list[str] | None, Option("--tag", metavar="TAG", help="List only tests with this tag.")] = None,
    exclude_tag: Annotated[
        list[str] | None, Option("--exclude-tag", metavar="TAG", help="Leave out the tests that have this tag.")
    ] = None,
    kind: KindFiles = None,
    as_json: Annotated[bool, Option("--json", help="Print a JSON list.")] = False,
) -> None:
    """List tests, with their tags and what they need."""
    from harness.host import terminal
    from harness.model.text import make_printable
    from harness.specs import loading
    from harness.specs.reading import piped

    load_kinds(kind)
    suites = loading.list_suites()
    skipped: list[str] = []
    with _save_pipes(specs or [f"builtin:{name}" for name in suites]) as sources:
        chosen = loading.load_selected(sources, {}, select or [], tag or [], skipped, exclude_tag or [])
        origins = [piped.find_origin(spec.source) for spec in chosen]
    for note in skipped:
        terminal.show(f"note: {note}")
    rows = [
        {
            "name": spec.name,
            "source": next((name for name in suites if origin.is_relative_to(suites[name])), str(origin)),
            "description": spec.declared.description,
            "tags": spec.declared.tags,
            "requires": sorted(spec.requires),
            "variables": sorted(spec.declared.variables),
            "runs_alone": spec.runs_alone,
        }
        for spec, origin in zip(chosen, origins, strict=True)
    ]
    if as_json:
        terminal.write_output(json.dumps(rows, indent=2))
        return
    widths = [max(len(str(row[column])) for row in rows) for column in ("name", "source")]
    for row, spec in zip(rows, chosen, strict=True):
        needs = [*sorted(spec.requires), *(f"--var {name}" for name in spec.unset)]
        notes = [", ".join(spec.declared.tags)]
        if needs:
            notes.append(f"needs {', '.join(needs)}")
        if spec.runs_alone:
            notes.append("runs alone")
        line = f"{row['name']:{widths[0]}}  {row['source']:{widths[1]}}  {'; '.join(filter(None, notes))}"
        terminal.write_output(make_printable(line).rstrip())


def convert(file: Annotated[Path, Argument(metavar="FILE", help="YAML or JSON, or -. It is not changed.")]) -> None:
    """Print a file with its TFJobs in today's API. What changed goes to standard error."""
    from harness.host import terminal
    from harness.specs import rewriting

    with _save_pipes([str(file)]) as (saved,):
        text, notices = rewriting.convert_file(Path(saved))
    for notice in notices:
        terminal.show(f"note: {notice}")
    terminal.write_unmasked(text.encode())


def list_faults(as_json: Annotated[bool, Option("--json", help="Print a JSON list.")] = False) -> None:
    """List the bugs that --operator-fault can seed, and the conformance tests that catch each."""
    from harness.host import terminal
    from harness.operators import faults

    catalogue = faults.load_catalogue()
    if as_json:
        terminal.write_output(json.dumps([fault.model_dump() for fault in catalogue], indent=2))
        return
    for fault in catalogue:
        terminal.write_output(f"{fault.name}: {fault.description}")
        for test in fault.caught_by:
            terminal.write_output(f"    caught by {test}")
