"""This module checks harness.toml as a whole: its settings, its scheduled jobs, and the specs that each would run."""

import os
from collections.abc import Iterator
from dataclasses import dataclass, field
from pathlib import Path

from harness.config.layers import FILE, read_file
from harness.config.settings import Settings
from harness.model.failures import HarnessError
from harness.service import scheduled_jobs
from harness.specs import loading
from harness.specs.reading import documents


@dataclass
class FileCheck:
    problems: list[str] = field(default_factory=list)
    notes: list[str] = field(default_factory=list)
    # These are the scheduled jobs that the file declares, with one for each cell of a matrix.
    jobs: list[str] = field(default_factory=list)

    def add_refusal(self, refusal: HarnessError) -> None:
        self.problems += [refusal.failure.summary, *refusal.failure.evidence]


def check_file() -> FileCheck:
    """Check the file in the working folder, with the variables that a run from there would have."""
    found = FileCheck()
    try:
        written = read_file()
        jobs = scheduled_jobs.load(found.add_refusal).jobs
    except HarnessError as refusal:
        found.add_refusal(refusal)
        return found
    found.jobs = [name for name in jobs if name != scheduled_jobs.ON_DEMAND and "jobs" in written]
    runs = {f"the job {name}": jobs[name].settings for name in found.jobs}
    top_level = jobs[scheduled_jobs.ON_DEMAND].settings
    found.notes += _find_missing_paths(top_level)
    # Without specs, the top level only holds what the jobs and the command line share.
    if "specs" in written:
        runs = {"the top level": top_level} | runs

    # The cells of a matrix mostly share their specs, which are loaded and reported once.
    titles: dict[str, list[str]] = {}
    for title, settings in runs.items():
        found.notes += _find_missing_paths(settings)
        key = settings.model_dump_json(include={"specs", "var", "select", "tag", "exclude_tag", "images"})
        titles.setdefault(key, []).append(title)
    for first, *others in titles.values():
        users = f"{first}{f' and {len(others)} more' if others else ''} of {FILE}"
        found.problems += [f"{problem} (for {users})" for problem in _check_specs(runs[first], found.notes)]
    found.problems, found.notes = list(dict.fromkeys(found.problems)), list(dict.fromkeys(found.notes))
    return found


def _check_specs(settings: Settings, notes: list[str]) -> list[str]:
    sources = [_shorten_path(source) for source in settings.specs]
    try:
        loading.load_kinds(settings.kind)
        specs = loading.load_selected(sources, settings.var, settings.select, settings.tag, notes, settings.exclude_tag)
    except HarnessError as refusal:
        return list(documents.list_problems(refusal))
    notes += [notice for spec in specs for notice in spec.notices]
    return [problem for spec in specs for problem in spec.list_template_problems(settings.images)]


def _shorten_path(source: str) -> str:
    # Without the ./, a folder could be taken for a suite of the same name.
    return f"./{Path(source).relative_to(Path.cwd())}" if Path(source).is_relative_to(Path.cwd()) else source


def _find_missing_paths(settings: Settings) -> Iterator[str]:
    """Yield a note for each file that is not there. It is not a problem, as CI may make the file before a run."""
    for name in ("kubeconfig", "load_image", "operator_values"):
        value = getattr(settings, name)
        for path in filter(None, value if isinstance(value, tuple) else [value]):
            if not os.path.exists(path):  # noqa: PTH110 (it does not raise)
                yield f"{FILE}: {name} names {path}, which is not there now"
