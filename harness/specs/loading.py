"""Load specs from files, folders and suites. Every problem in every file is reported at once."""

import contextlib
import fnmatch
import os
import re
from collections.abc import Iterator, Mapping, Sequence
from pathlib import Path

from harness.containers import references
from harness.host import dirs
from harness.model.failures import HarnessError, bad_input
from harness.model.kinds.registry import list_operated_kinds
from harness.specs import problems
from harness.specs.assembly import SpecFile
from harness.specs.kinds import descriptions
from harness.specs.reading import documents, kustomizations, piped
from harness.specs.reading.documents import make_spec_error
from harness.specs.schema.spec import Spec


def list_suites() -> dict[str, Path]:
    return {path.name: path for path in sorted(dirs.get_bundled("test_specs").iterdir()) if path.is_dir()}


def load_kinds(paths: Sequence[Path]) -> None:
    """Make the kinds that these files describe known, before any spec is loaded."""
    descriptions.load(paths)


def load(sources: Sequence[str], variables: Mapping[str, object] = {}, notes: list[str] | None = None) -> list[Spec]:
    """Load the specs of files, folders and suites. `notes` is told of the paths in folders that are skipped."""
    paths: dict[Path, Path] = {}
    found: list[str] = []
    for source in sources:
        try:
            paths |= {_resolve(file): file for file in _list_spec_files(_locate(source), notes)}
        except HarnessError as problem:
            found += documents.list_problems(problem)
    files = {resolved: SpecFile(path, variables) for resolved, path in paths.items()}
    # A job may have been read before its kind was known.
    if any(file.describes_kinds for file in files.values()):
        files = {resolved: SpecFile(path, variables) for resolved, path in paths.items()}
    # A job that a test wraps may be meant to fail, so it does not run by itself too.
    included = {path for file in files.values() for path in file.includes}
    files = {resolved: file for resolved, file in files.items() if resolved not in included or file.has_tests}
    helpers = {file for beside in _assign_supporting_files(files, paths).values() for file in beside}
    for file in files.values():
        if file.has_plain_jobs and file not in helpers:
            file.is_supporting = False
    lent: set[SpecFile] = set()
    for resolved, beside in _assign_supporting_files(files, paths).items():
        files[resolved] = SpecFile(paths[resolved], variables, beside=beside)
        lent.update(beside)
    to_run = [file for file in files.values() if file not in lent]
    specs = [spec for file in to_run for spec in file.specs]
    found += [problem for file in to_run for problem in file.problems]

    first_with_name: dict[str, Spec] = {}
    for spec in specs:
        # Case is ignored, since names become folders on file systems that may ignore it.
        first = first_with_name.setdefault(spec.name.lower(), spec)
        if first is not spec:
            shown, other = piped.find_origin(spec.source), piped.find_origin(first.source)
            found.append(f"{shown}: the name {spec.name} is taken by a test in {other}")
    declared = {name for spec in specs for name in spec.declared.variables}
    if not found:
        for name in sorted(variables.keys() - declared):
            hint = problems.suggest(name, declared) if declared else "these tests have none"
            found.append(f"--var {name}: no test has such a variable; {hint}")
    if found:
        raise make_spec_error(*found, *(each.message for s in specs for each in s.template_problems if not each.image))
    return specs


def _list_spec_files(source: Path, notes: list[str] | None) -> list[Path]:
    """Return the files to load. A kustomization stands for its folder, except for any Tests there."""
    found = documents.list_files(source, notes)
    for chart in (file.parent for file in found if file.name == "Chart.yaml" and not _looks_like_a_spec(file)):
        if not any(map(kustomizations.find_in, (chart, *chart.parents[: len(chart.parts) - len(source.parts)]))):
            raise make_spec_error(
                f"{chart} is a Helm chart; render it first: helm template {chart} | tfjob-harness run -"
            )
    parts = {file: kustomizations.list_parts(file) for file in found if kustomizations.is_kustomization(file)}
    used = {part for each in parts.values() for part in each}
    chosen = []
    for file in (file for file in found if _resolve(file) not in used):
        owner = next((each for each in parts if each != file and file.is_relative_to(each.parent)), None)
        if not owner or file in parts or _looks_like_a_spec(file, "test"):
            chosen.append(file)
        elif notes is not None and _looks_like_a_spec(file):
            notes.append(f"{file} is skipped: it is in the folder of {owner}, which does not name it")
    return chosen


def _assign_supporting_files(files: Mapping[Path, SpecFile], paths: Mapping[Path, Path]) -> dict[Path, list[SpecFile]]:
    """Give each file that has only other objects to the tests of the nearest folder, at or above it, that has any."""

    def list_folders(resolved: Path) -> Iterator[Path]:
        yield from Path(os.path.abspath(piped.find_origin(paths[resolved]))).parents  # noqa: PTH100 (it removes "..")

    below: dict[Path, list[Path]] = {}
    supporting = [resolved for resolved, file in files.items() if file.is_supporting]
    if not supporting:
        return {}
    for resolved, file in files.items():
        if not (file.is_supporting or any(spec.is_bundled for spec in file.specs[:1])):
            for folder in list_folders(resolved):
                below.setdefault(folder, []).append(resolved)
    assigned: dict[Path, list[SpecFile]] = {}
    for resolved in supporting:
        for user in next((below[folder] for folder in list_folders(resolved) if folder in below), []):
            assigned.setdefault(user, []).append(files[resolved])
    return assigned


def _resolve(path: str | Path) -> Path:
    # Path.resolve raises for a symlink loop, which reading the file reports better.
    return Path(os.path.realpath(path))


def names_suite(source: str) -> bool:
    return source.removeprefix(references.BUILTIN_SCHEME) in list_suites()


def _is_own_folder(source: str) -> bool:
    is_bundled = _resolve(source) in (suite.resolve() for suite in list_suites().values())
    return not is_bundled and any(map(_looks_like_a_spec, documents.list_files(Path(source))))


def _locate(source: str) -> Path:
    if names_suite(source):
        if _is_own_folder(source):
            raise make_spec_error(
                f"{source} is both a bundled suite and a path here; write ./{source} or builtin:{source}"
            )
        return list_suites()[source.removeprefix(references.BUILTIN_SCHEME)]
    if source.isidentifier() and not os.path.lexists(source):
        raise make_spec_error(f"{source}: no such file, folder or suite; {problems.suggest(source, list_suites())}")
    return Path(source)


def _looks_like_a_spec(path: Path, kinds: str = "") -> bool:
    kinds = kinds or "|".join([*(kind.name for kind in list_operated_kinds()), "test", "include"])
    with contextlib.suppress(HarnessError):
        return bool(re.search(rf"(?i)kind\W+({kinds})\b", documents.read_text(path, documents.MAX_SPEC_BYTES)))
    return False


def load_file(
    path: Path, variables: Mapping[str, object] = {}, text: str | None = None, beside: Sequence[Path] = ()
) -> list[Spec]:
    supporting = [SpecFile(each, variables) for each in beside]
    for each in supporting:
        if not each.is_supporting:
            raise make_spec_error(*each.problems or [f"a file beside {path} has gained a test since the run began"])
    file = SpecFile(path, variables, text, supporting)
    if file.problems:
        raise make_spec_error(*file.problems)
    return file.specs


def load_selected(
    sources: Sequence[str],
    variables: Mapping[str, object],
    patterns: Sequence[str],
    tags: Sequence[str],
    notes: list[str] | None = None,
    excluded_tags: Sequence[str] = (),
) -> list[Spec]:
    """Load the tests that match a pattern, have one of `tags` and no excluded one. Each must match some test."""
    specs = load(sources, variables, notes)
    if not specs:
        remedy = "Name files or folders with specs (*.yaml, *.yml, *.json), or a suite."
        summary = f"there is no test in {', '.join(sources) or 'an empty list'}"
        raise _make_no_tests_error("; ".join([summary, *(notes or [])]), remedy)
    names = [spec.name for spec in specs]
    known_tags = {tag for spec in specs for tag in spec.declared.tags}
    named = set() if patterns else set(names)
    for pattern in patterns:
        matches = fnmatch.filter(names, pattern)
        if not matches:
            hint = problems.suggest(pattern, names)
            raise _make_no_tests_error(f"--select {pattern} matches no test", f"Correct the name: {hint}")
        named.update(matches)
    for tag in sorted({*tags, *excluded_tags} - known_tags):
        flag = "--tag" if tag in tags else "--exclude-tag"
        hint = problems.suggest(tag, known_tags) if known_tags else "these tests have none"
        raise _make_no_tests_error(f"{flag} {tag} matches no test", f"Correct the tag: {hint}")
    chosen = [spec for spec in specs if spec.name in named and (not tags or set(tags) & set(spec.declared.tags))]
    if not chosen:
        raise _make_no_tests_error("no test matches both --select and --tag", "See `tfjob-harness list`.")
    kept = [spec for spec in chosen if not set(excluded_tags) & set(spec.declared.tags)]
    if not kept:
        raise _make_no_tests_error("--exclude-tag leaves no test", "See `tfjob-harness list`.")
    return kept


def _make_no_tests_error(summary: str, remedy: str) -> HarnessError:
    return bad_input(summary, cause="no-tests-ran", remedy=remedy)
