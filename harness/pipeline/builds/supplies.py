"""Turn the settings `claim`, `env` and `hf_cache` into what the cluster and the runner need."""

from collections.abc import Sequence

from harness.clusters.embedded import claims
from harness.clusters.handle import ClusterHandle
from harness.config.fields import parse_mount
from harness.config.settings import Settings
from harness.model.failures import bad_input
from harness.runner.setup.supplies import given
from harness.runner.setup.supplies.wanted import Supplies
from harness.specs import loading
from harness.specs.schema.spec import Spec


def check_supplies(settings: Settings, selected: Sequence[Spec], notices: list[str]) -> None:
    """Learn which values are secret before the plan is stored, and refuse what no job could use."""
    given.protect_variables(settings.env, selected)
    if settings.scratch and not settings.fit:
        raise bad_input("--scratch needs --fit", remedy="Add --fit. Without it, a job writes to its real claims.")
    for flag, names in (("--claim", settings.claim), ("--scratch", settings.scratch)):
        if not set(names) <= given.list_claim_names(selected):
            # The claim may be for a test that was not selected.
            given.check_claims(names, loading.load(settings.specs, settings.var), flag)
    if settings.hf_cache and not claims.list_hf_mounts():
        remedy = "Download the model on this host first, with `hf download NAME`, or set HF_HOME."
        raise bad_input(f"--hf-cache: {claims.find_hf_cache()} has no model and no data set", remedy=remedy)
    for name, folder in settings.claim.items():
        if link := claims.find_outward_link(folder.removesuffix(":rw")):
            notices.append(f"--claim {name}: pods cannot follow the link {link}; copy what it leads to, as with cp -rL")


def list_notices(spec: Spec, settings: Settings) -> list[str]:
    """Return the spec's notices, less those about missing objects that the settings supply or make needless."""
    supplied = given.find_supplied(spec, settings.claim, settings.env)
    return [notice for notice in spec.notices if spec.lacks.get(notice) not in supplied]


def list_mounts(settings: Settings) -> tuple[tuple[str, str, bool], ...]:
    cached = claims.list_hf_mounts() if settings.hf_cache else []
    return *map(parse_mount, settings.mount), *claims.list_mounts(settings.claim), *cached


def make_supplies(settings: Settings, cluster: ClusterHandle) -> Supplies:
    node_paths = tuple(target for _, target, _ in cluster.embedded.mounts)
    return Supplies(
        settings.env, settings.claim, settings.hf_cache, node_paths, cluster.embedded.egress, settings.scratch
    )
