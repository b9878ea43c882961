"""Choose the operator for a run that names none, and whose jobs the reference operator does not serve."""

from collections.abc import Sequence
from typing import NamedTuple

from harness.config.settings import Settings
from harness.model.failures import bad_input
from harness.model.kinds.base import JobKind
from harness.model.kinds.registry import KINDS
from harness.operators import addons, sources
from harness.specs.schema.spec import Spec

SERVED_BY_REFERENCE = ("tfjobs.kubeflow.org", "pytorchjobs.kubeflow.org")


class ChosenOperator(NamedTuple):
    source: str
    notice: str


def choose_release(settings: Settings, specs: Sequence[Spec]) -> ChosenOperator | None:
    """Return the pinned release that serves all of these jobs, unless the settings have decided."""
    changes_reference = settings.operator_image or settings.operator_build or settings.operator_fault
    if settings.operator or settings.upgrade_from or changes_reference or settings.operator_source != sources.REFERENCE:
        return None
    given = {addons.split(each)[0] for each in settings.addon}
    kinds = dict.fromkeys(spec.job_kind for spec in specs if spec.needs_operator)
    needed = [kind for kind in kinds if kind.operator.release.partition("@")[0] not in given]
    unserved = [kind for kind in needed if kind.crd_name not in SERVED_BY_REFERENCE]
    if not unserved or not all(kind.operator.release for kind in unserved):
        return None
    names = " or ".join(kind.title for kind in unserved)
    releases = list(dict.fromkeys(kind.operator.release for kind in needed))
    source = next((each for each in releases if all(_serves(each, kind) for kind in needed)), None)
    if not source:
        listed = ", ".join(f"{kind.title} needs {kind.operator.release}" for kind in needed)
        remedy = "Give each operator's jobs a run of their own."
        raise bad_input(f"no one operator serves all of these jobs: {listed}", remedy=remedy)
    if settings.offline:
        summary = f"the reference operator serves no {names}, and --offline forbids fetching {source}"
        remedy = (
            "Run without --offline. Or give --operator a local copy of its manifests, "
            "and its code with --operator-build or --load-image (docs/operators.md)."
        )
        raise bad_input(summary, remedy=remedy)
    return ChosenOperator(source, f"using --operator {source}, because the reference operator serves no {names}")


def _serves(release: str, kind: JobKind) -> bool:
    """Say whether a release is the kind's own, or brings that kind's controller along."""
    own = [each for each in KINDS.values() if each.operator.release == release]
    return kind in own or any(kind.name in each.operator.builds_on for each in own)
