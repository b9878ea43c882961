"""An add-on is something that jobs need beside the operator, such as a queue. It is installed and gated first."""

import re
from collections.abc import Iterable, Sequence
from pathlib import Path, PurePosixPath
from typing import NamedTuple

import yaml

from harness.model.kinds.base import JobKind
from harness.model.objects import Json, dig, get_group, get_name, get_pod_spec
from harness.operators import sources

_KUEUE_CONFIG = "controller_manager_config.yaml"
_NAMED = re.compile(r"([a-z0-9][a-z0-9-]{0,62})=(.+)")


class KnownAddon(NamedTuple):
    source: str
    # The add-on serves this object's kind, and is ready once a dry run of it is accepted.
    dry_run: Json
    # These cluster-wide kinds bear only on the jobs that name them.
    harmless_kinds: tuple[str, ...]


KNOWN = {
    "kueue": KnownAddon(
        "https://github.com/kubernetes-sigs/kueue/releases/download/v0.19.2/manifests.yaml",
        {
            "apiVersion": "kueue.x-k8s.io/v1beta2",
            "kind": "Workload",
            "metadata": {"generateName": "readiness-"},
            "spec": {"podSets": [{"template": {"spec": {"containers": [{"name": "main", "image": "never-run"}]}}}]},
        },
        ("ClusterQueue", "ResourceFlavor", "WorkloadPriorityClass"),
    ),
    "volcano": KnownAddon(
        "https://raw.githubusercontent.com/volcano-sh/volcano/v1.15.1/installer/volcano-development.yaml",
        {"apiVersion": "scheduling.volcano.sh/v1beta1", "kind": "PodGroup", "metadata": {"generateName": "readiness-"}},
        (),
    ),
    "pod-groups": KnownAddon(
        str(Path(__file__).with_name("pod_groups.yaml")),
        {"apiVersion": "scheduling.x-k8s.io/v1alpha1", "kind": "PodGroup", "metadata": {"generateName": "readiness-"}},
        (),
    ),
}


class Addon(NamedTuple):
    name: str
    source: str
    objects: list[Json]


def split(given: str) -> tuple[str | None, str]:
    """Return the name that --addon gives, if any, and the source."""
    if named := _NAMED.fullmatch(given):
        return named[1], named[2]
    return (given, KNOWN[given].source) if given in KNOWN else (None, given)


def normalise(given: str) -> str:
    name, source = split(given)
    if source in (sources.REFERENCE, sources.NONE):
        raise ValueError(f"should be {', '.join(KNOWN)}, or the source of an add-on's manifests")
    if given in KNOWN:
        return given
    source = sources.normalise(source)
    return f"{name}={source}" if name else source


def choose_name(source: str, objects: Iterable[Json]) -> str:
    """Name an add-on for the kinds that it serves if those are known, and otherwise for its source."""
    served = {(dig(obj, "spec", "group"), dig(obj, "spec", "names", "kind")) for obj in objects}
    for name, known in KNOWN.items():
        if (get_group(known.dry_run), known.dry_run["kind"]) in served:
            return name
    last = PurePosixPath(re.split(r"[@#?]", source.removeprefix("git+"))[0].rstrip("/")).stem
    return re.sub(r"[^a-z0-9]+", "-", last.lower()).strip("-") or "addon"


def is_harmless(obj: Json) -> bool:
    """Return whether a test may make this cluster-wide object in someone else's cluster."""
    return "${{" in get_name(obj) and is_opt_in(obj)


def is_opt_in(obj: Json) -> bool:
    """Return whether this cluster-wide object bears only on the jobs that name it."""
    is_known = any(
        obj["kind"] in known.harmless_kinds and get_group(obj) == get_group(known.dry_run) for known in KNOWN.values()
    )
    # In a cohort, a queue could borrow other people's quota.
    return is_known and not dig(obj, "spec", "cohortName")


def drop_system_priority(objects: Iterable[Json]) -> None:
    """Take the system's priority classes from pods outside kube-system, such as Volcano's.

    GKE refuses such a pod unless its namespace has a quota for the class. Elsewhere it could evict other people's pods.
    """
    for obj in objects:
        pod = get_pod_spec(obj)
        if (
            str(dig(pod, "priorityClassName")).startswith("system-")
            and dig(obj, "metadata", "namespace") != "kube-system"
        ):
            del pod["priorityClassName"]


def enable_kinds(objects: Iterable[Json], kinds: Sequence[JobKind]) -> None:
    """Have Kueue manage these kinds, since it leaves those of Training Operator off."""
    for config in (obj["data"] for obj in objects if isinstance(dig(obj, "data", _KUEUE_CONFIG), str)):
        try:
            settings = yaml.safe_load(config[_KUEUE_CONFIG])
        except yaml.YAMLError:
            continue  # The add-on itself says what is wrong with it.
        frameworks = dig(settings, "integrations", "frameworks")
        if str(dig(settings, "apiVersion")).startswith("config.kueue.") and isinstance(frameworks, list):
            known = {f"{kind.group}/{kind.name.lower()}" for kind in kinds if kind.operator.is_known_to_kueue}
            frameworks += sorted(known - set(frameworks))
            config[_KUEUE_CONFIG] = yaml.safe_dump(settings)
