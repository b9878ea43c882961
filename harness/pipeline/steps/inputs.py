"""Note what a test ran. The history calls it flaky only between like runs, and `compare` names what changed."""

import json
import os
from collections.abc import Iterable, Iterator
from contextlib import suppress
from itertools import islice
from pathlib import Path

from harness.config.fields import get_declarations
from harness.config.settings import Settings
from harness.model.inputs import Inputs, find_image_digests, make_digest
from harness.model.objects import Json
from harness.pipeline.builds.supplies import list_mounts
from harness.specs.schema.spec import Spec

# These are in the job and its companions by now. As written, they may be paths.
_ASSEMBLED = {"job", "manifests", "roles", "patch", "variables", "parameters"}
_ONLY_DESCRIPTIVE = {"description", "tags"}
# Variables are in the spec by now, and the others say nothing of how this test runs.
_OTHER_SETTINGS = {"var", "known_failures", "reuse"}
# A mounted data set can have millions.
_MAX_MOUNTED_FILES = 2000


def describe_inputs(spec: Spec, settings: Settings, pods: Iterable[Json] = ()) -> str:
    # Defaults are left out, so that a release with a new field changes no digest.
    declared = spec.declared.model_dump(mode="json", exclude=_ASSEMBLED | _ONLY_DESCRIPTIVE, exclude_defaults=True)
    names = {name for name, each in get_declarations(Settings).items() if each.rerun} - _OTHER_SETTINGS
    chosen = settings.model_dump(mode="json", include=names, exclude_defaults=True)
    if settings.claim or (
        settings.mount and '"hostPath"' in json.dumps([spec.job, spec.companions, chosen], default=str)
    ):
        # What is in a writable folder changes with every run.
        folders = [folder for folder, _, is_writable in list_mounts(settings) if not is_writable]
        chosen["mounted"] = [list(islice(_stamp_files(folder), _MAX_MOUNTED_FILES)) for folder in folders]
    return Inputs(
        spec=make_digest([spec.job, spec.companions, declared]),
        settings=make_digest(chosen),
        images=find_image_digests(pods),
    ).to_text()


def _stamp_files(folder: str) -> Iterator[str]:
    """Yield each file's name, size and time of change. Its content may be large, or secret."""
    for parent, folders, files in os.walk(folder):
        folders[:] = sorted(name for name in folders if name not in (".git", ".venv", "__pycache__"))
        for name in sorted(files):
            with suppress(OSError):
                found = Path(parent, name).stat()
                yield f"{name} {found.st_size} {found.st_mtime_ns}"
