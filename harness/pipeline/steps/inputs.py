"""Note what a test ran. The history calls it flaky only between like runs, and `compare` names what changed."""

from collections.abc import Iterable

from harness.config.fields import get_declarations
from harness.config.settings import Settings
from harness.model.inputs import Inputs, find_image_digests, make_digest
from harness.model.objects import Json
from harness.specs.schema.spec import Spec

# These are in the job and its companions by now. As written, they may be paths.
_ASSEMBLED = {"job", "manifests", "roles", "patch", "variables", "parameters"}
_ONLY_DESCRIPTIVE = {"description", "tags"}
# Variables are in the spec by now, and the others say nothing of how this test runs.
_OTHER_SETTINGS = {"var", "known_failures", "reuse"}


def describe_inputs(spec: Spec, settings: Settings, pods: Iterable[Json] = ()) -> str:
    # Defaults are left out, so that a release with a new field changes no digest.
    declared = spec.declared.model_dump(mode="json", exclude=_ASSEMBLED | _ONLY_DESCRIPTIVE, exclude_defaults=True)
    names = {name for name, each in get_declarations(Settings).items() if each.rerun} - _OTHER_SETTINGS
    return Inputs(
        spec=make_digest([spec.job, spec.companions, declared]),
        settings=make_digest(settings.model_dump(mode="json", include=names, exclude_defaults=True)),
        images=find_image_digests(pods),
    ).to_text()
