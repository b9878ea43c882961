"""A draft holds copies of a spec's objects while they are fitted, and the record of what was done to them."""

import copy
from collections.abc import Iterable, Iterator

from harness.model.changes import JobChange
from harness.model.objects import Json, dig, list_mappings, walk
from harness.specs.fitting.target import FitTarget
from harness.specs.schema.spec import Spec


class Draft:
    def __init__(self, spec: Spec, target: FitTarget) -> None:
        self.spec = spec
        self.target = target
        self.kind = spec.job_kind
        self.job = copy.deepcopy(spec.job)
        self.companions = copy.deepcopy(list(spec.companions))
        self.runtime = self.kind.find_runtime(self.job, self.companions)
        self.changes: list[JobChange] = []

    def note(self, what: str, untested: str = "", obstacle: str = "") -> None:
        self.changes.append(JobChange(what, untested, obstacle))

    def drop(self, what: str, untested: str, *, is_obstacle: bool = True) -> None:
        self.note(f"dropped {what}", untested, what if is_obstacle else "")

    def set_field(self, holder: Json, key: str, value: object, untested: str = "") -> None:
        self.note(f"changed {key} from {holder.get(key) or 'auto'} to {value}", untested)
        holder[key] = value

    @property
    def job_pods(self) -> list[tuple[str, Json]]:
        """Return whatever describes the job's pods, each with its role."""
        return self.kind.list_pod_parts(self.job, self.runtime)

    @property
    def other_pods(self) -> list[Json]:
        others = [obj for obj in self.companions if obj is not self.runtime]
        return [node for node in walk(others) if isinstance(node.get("containers"), list)]

    @property
    def pods(self) -> list[Json]:
        return [*(pod for _, pod in self.job_pods), *self.other_pods]

    def find_fields(self, paths: Iterable[str]) -> Iterator[tuple[Json, str]]:
        """Yield the mapping and the key of each of these FitFields that is written."""
        for holder, key in map(self.locate, paths):
            if isinstance(holder, dict) and holder.get(key) is not None:
                yield holder, key

    def locate(self, path: str) -> tuple[Json | None, str]:
        *parents, key = path.split(".")
        return dig(self.job | {"runtime": self.runtime}, *parents), key

    def list_amounts(self, pod: Json) -> list[tuple[str, Json]]:
        """Return the requests and the limits of a pod and of its containers, each after that word."""
        holders = (pod, *list_containers(pod))
        found = (holder.get(key) or {} for holder in holders for key in self.kind.fit_fields.resources)
        return [(bound, each[bound]) for each in found for bound in ("requests", "limits") if dig(each, bound)]

    def brings(self, *kinds: str) -> bool:
        return any(obj["kind"] in kinds for obj in self.companions)


def list_containers(pod: Json) -> list[Json]:
    return [*list_mappings(pod, "initContainers"), *list_mappings(pod, "containers")]
