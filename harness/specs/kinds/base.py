"""Check and vary a job by its kind's description. A few kinds add what a description cannot express."""

import copy
import random
import re
from collections.abc import Collection, Iterable, Iterator, Sequence
from typing import NamedTuple

import yaml

from harness.model.kinds import predicates
from harness.model.kinds.base import JobKind
from harness.model.kinds.roles import WrittenRole
from harness.model.objects import Json, dig, get_name
from harness.specs.problems import FieldProblem, Location, suggest
from harness.specs.schema import object_schemas, values

# A search gives a role that does not lead one of these numbers of pods.
DRAWN_SIZES = (1, 2, 2, 3)
_LONGEST_NAME = 63
# Kubernetes allows an Indexed Job no more.
_POD_COUNT = {"type": "int", "minimum": 0, "maximum": 100_000}


class Converted(NamedTuple):
    job: Json
    changes: list[str]
    problems: list[FieldProblem]


class KindRules:
    def __init__(self, kind: JobKind) -> None:
        self.kind = kind
        self.described = kind.description

    @property
    def roles_at(self) -> tuple[str, ...]:
        """Return the place of what a spec's `roles` replace. It is empty if the job has only one role."""
        return () if self.described.roles.only else self.kind.layout.at

    @property
    def event_reasons(self) -> tuple[str, ...]:
        """Return the reasons that the operator gives to events about the job."""
        return self.kind.operator.event_reasons

    def strip_generated_fields(self, job: Json) -> Json:
        """Return the job without what the API server would have written in its `spec`."""
        return job

    def convert(self, job: Json) -> Converted:
        """Bring a job of an earlier API up to date."""
        return Converted(job, [], [])

    def find_notices(self, job: Json) -> Iterable[str]:
        """Return the doubts that do not stop the test."""
        return ()

    def count_replicas(self, job: Json, others: Sequence[Json]) -> dict[str, int]:
        """Return the most replicas that each role can have. `others` are the test's other objects."""
        return self.kind.count_replicas(job)

    def find_problems(self, job: Json) -> Iterator[FieldProblem]:
        """Yield the mistakes that the kind's CRD does not show."""
        yield from self._check_header(job)
        written = self.kind.layout.list_written(job)
        yield from self.check_structure(job, written)
        yield from self._check_values(job, written)
        yield from self.check_role_names([role.name for role in written])
        for role in written:
            yield from self._check_name_length(job, role)
            yield from self._check_containers(role)
        for mistake in self.described.mistakes:
            root, *rest = mistake.at.split(".")
            wrong = [role for role in written if self.kind.holds_for_role(mistake.when, job, role.name)]
            places = [role.at if root == "role" else (root,) for role in wrong]
            yield from (((*place, *rest), mistake.say) for place in dict.fromkeys(places))

    def _check_header(self, job: Json) -> Iterator[FieldProblem]:
        name, own = self.kind.name, self.kind.api_version
        if not isinstance(written := job.get("apiVersion"), str):
            yield ("apiVersion",), f"apiVersion: is required; write {own}"
        elif written != own:
            advice = f"to test that of {written}, describe it and give --kind (docs/kinds.md)"
            yield ("apiVersion",), f"only the {name} of {own} can be tested; {advice}"
        if job.get("kind") != name:
            yield ("kind",), f"kind: {'should be' if 'kind' in job else 'is required; write'} {name}"
        if get_name(job) and not re.fullmatch(r"[a-z]([-a-z0-9]*[a-z0-9])?", get_name(job)):
            rule = "a job's name should be lower-case letters, digits and '-', starting with a letter"
            yield ("metadata", "name"), rule

    def _check_values(self, job: Json, written: Sequence[WrittenRole]) -> Iterator[FieldProblem]:
        """Check the counts and the choices that the description knows of, with the same words as for a schema."""
        roles, policy = self.described.roles, self.described.policy
        wanted: dict[str, Json] = {
            **{path: {"type": "int", "minimum": 0} for path in (policy.deadline, policy.ttl, policy.backoff_limit)},
            **{f"role.{path}": _POD_COUNT for path in (*roles.replicas, roles.groups) if path},
            **{path: {"type": "str", "enum": choices} for path, choices in self.described.choices.items()},
        }
        for path in filter(None, wanted):
            root, *keys = path.split(".")
            holders = [(role.at, role.fields) for role in written] if root == "role" else [((root,), job.get(root))]
            for start, holder in holders:
                for at, why in values.find_problems(dig(holder, *keys), wanted[path], (*start, *keys)):
                    yield at, f"{'.'.join(map(str, at))}: {why}"

    def check_structure(self, job: Json, written: Sequence[WrittenRole]) -> Iterator[FieldProblem]:
        """Yield what keeps the roles from being read. The mistake may be the description's, so its paths are named."""
        section = self.described.roles
        if not written:
            shape = "a list" if section.name else "a mapping"
            yield self.kind.layout.at, f"a {self.kind.name} needs {shape} of roles at {section.at}"
        for position, role in enumerate(written):
            if not role.name:
                yield role.at, f"each role needs a `{section.name}`"
            elif role.name in (other.name for other in written[:position]):
                yield role.at, f"the role {role.name} appears twice"
            if section.template and not isinstance(predicates.read(role.fields, f"{section.template}.spec"), dict):
                yield role.at, f"{role.name or 'the role'} needs a pod template at {section.template}"

    def check_role_names(self, roles: Sequence[str]) -> Iterator[FieldProblem]:
        known = self.kind.role_names
        for role in (role for role in roles if known and role not in known):
            yield (*self.roles_at, role), f"there is no role {role}; {suggest(role, known)}"
        for role in (role for role in self.described.roles.required if roles and role not in roles):
            yield self.roles_at, f"every {self.kind.name} needs the role {role}"

    def _check_name_length(self, job: Json, written: WrittenRole) -> Iterator[FieldProblem]:
        """Check the longest name that the operator makes from the job's."""
        role = self.kind.layout.read(written)
        last = {"group": max(role.groups - 1, 0), "index": max(role.group_size - 1, 0)}
        name = self.described.pods.longest_name.format(job=get_name(job), role=written.name.lower(), **last)
        if (over := len(name) - _LONGEST_NAME) > 0:
            what = "service" if self.kind.has_replica_services else "pod"
            yield ("metadata", "name"), f"the {what} {name} would be over {_LONGEST_NAME} characters; cut {over}"

    def _check_containers(self, role: WrittenRole) -> Iterator[FieldProblem]:
        template = self.described.roles.template
        if not (template and isinstance(pod := predicates.read(role.fields, f"{template}.spec"), dict)):
            return
        at: Location = (*role.at, *template.split("."), "spec", "containers")
        listed = pod["containers"] if isinstance(pod.get("containers"), list) else []
        main = self.kind.main_container
        if not any(main in (None, dig(container, "name")) for container in listed):
            yield at, f"{role.name} needs a container" + (f" named {main}" if main else "")
        for position, container in enumerate(listed):
            if not dig(container, "image"):
                yield (*at, position), f"a container of {role.name} has no image"
            ports = dig(container, "ports")
            is_served = self.kind.has_replica_services and main and dig(container, "name") == main
            for number, port in enumerate(ports if is_served and isinstance(ports, list) else []):
                if not dig(port, "name"):
                    why = "this port needs a name, or the replica's service is refused"
                    yield (*at, position, "ports", number), why

    def vary(self, job: Json, chance: random.Random) -> Json:
        """Return a job with this one's pods, and with sizes and policies that are drawn at random."""
        job = self.draw_roles(copy.deepcopy(job), chance)
        for path, variation in self.described.vary.items():
            value = copy.deepcopy(chance.choice(variation.values)) if chance.random() < variation.odds else None
            _set_everywhere(self.kind, job, path, value)
        return job

    def draw_roles(self, job: Json, chance: random.Random) -> Json:
        leaders = self.kind.find_leaders(job)
        sizes = {
            name: 1 if name.lower() in leaders else chance.choice(DRAWN_SIZES) for name in self.kind.get_roles(job)
        }
        self.kind.resize(job, None, sizes)
        return job

    def list_simpler(self, job: Json) -> Iterator[Json]:
        """Yield the jobs that each lack one thing of this one."""
        layout = self.kind.layout
        written = layout.list_together(job)
        for role in (role for role in written if len(written) > 1):
            simpler = copy.deepcopy(job)
            del predicates.read(simpler, layout.section.at)[role.at[-1]]
            yield simpler
        for path, variation in self.described.vary.items():
            simpler = copy.deepcopy(job)
            # A field that every drawn job has goes back to its first value.
            _set_everywhere(self.kind, simpler, path, variation.values[0] if variation.odds == 1 else None)
            if simpler != job:
                yield simpler
        sizes = {name: role.replicas for name, role in self.kind.get_roles(job).items()}
        for name in (name for name in sizes if sizes[name] > 1):
            simpler = copy.deepcopy(job)
            self.kind.resize(simpler, None, sizes | {name: sizes[name] - 1})
            if simpler != job:
                yield simpler

    def list_smallest_jobs(self, name: str, installed: Sequence[Json]) -> dict[str, Json]:
        """Return jobs of this name that run on an operator with these objects, by the runtime that each uses."""
        smallest = self.kind.make_dry_run_objects()
        return {"": smallest[0] | {"metadata": {"name": name}}} if smallest else {}

    def make_lasting(self, job: Json, *, is_suspended: bool) -> Json:
        """Return the job without the timers that would end it or remove it."""
        job, policy = copy.deepcopy(job), self.described.policy
        for path in filter(None, (policy.deadline, policy.ttl)):
            predicates.write(job, path, None)
        if policy.suspend:
            predicates.write(job, policy.suspend, is_suspended or None)
        return job

    def make_failure_final(self, job: Json) -> Json:
        """Return the job with the fields under which the first pod that fails must fail it."""
        job = copy.deepcopy(job)
        for term in predicates.parse(next(iter(self.described.failure.final_if), predicates.ALWAYS)):
            if term.sign in ("=", "unset") and term.path.startswith(("spec.", "role.")) and term.path != "role.name":
                _set_everywhere(self.kind, job, term.path, yaml.safe_load(term.right))
        return job

    def get_shape(self, roles: Collection[str]) -> Json:
        """Return the shapes of the `spec` and the `status` of a job with these roles, as kube/schemas.py has shapes."""
        return {"spec": object_schemas.get_spec_shape(self.kind.api_version, self.kind.name), "status": None}

    @staticmethod
    def get_condition_shape(types: Sequence[str]) -> Json:
        texts = dict.fromkeys(("reason", "message", "lastUpdateTime", "lastTransitionTime", "observedGeneration"), str)
        return texts | {"type": tuple(types), "status": ("True", "False", "Unknown")}


def _set_everywhere(kind: JobKind, job: Json, path: str, value: object) -> None:
    """Set a field of the job, or of each of its roles. A runtime is an object of its own."""
    root, _, rest = path.partition(".")
    if root == "runtime":
        return
    if root != "role":
        predicates.write(job, path, value)
    elif kind.description.roles.only:
        predicates.write(job, f"{kind.description.roles.at}.{rest}", value)
    else:
        for role in kind.layout.list_written(job):
            predicates.write(role.fields, rest, value)
