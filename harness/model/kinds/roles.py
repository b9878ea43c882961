"""Read and resize a job's roles, which its description finds in a mapping, in a list, or as the job's only one."""

import copy
import math
from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any, NamedTuple

from harness.model.kinds import predicates
from harness.model.kinds.description import RolesSection
from harness.model.kinds.predicates import read
from harness.model.objects import Json, dig


class Role(NamedTuple):
    # This counts the pods of all its groups.
    replicas: int
    # This is None if the job has no pod template for the role, or if the role is malformed.
    template: Json | None
    groups: int = 1

    @property
    def group_size(self) -> int:
        return self.replicas // self.groups if self.groups else 0


class WrittenRole(NamedTuple):
    name: str
    # This is its place in the job.
    at: tuple[str | int, ...]
    fields: Any


def name_group(role: str, group: int | str) -> str:
    """Return what comes before the index in a replica's name. A role's first group needs no number."""
    return role.lower() if group in (0, "0", "") else f"{role.lower()}-{group}"


@dataclass(frozen=True)
class RoleLayout:
    section: RolesSection

    @property
    def at(self) -> tuple[str, ...]:
        return tuple(self.section.at.split("."))

    def list_written(self, job: Json | None) -> list[WrittenRole]:
        others = ((name, path, read(job, path)) for name, path in self.section.others.items())
        apart = [WrittenRole(name, tuple(path.split(".")), fields) for name, path, fields in others if fields]
        return [*apart, *self.list_together(job)]

    def list_together(self, job: Json | None) -> list[WrittenRole]:
        """Return the roles that are at the section's `at`."""
        at, found = self.at, read(job, self.section.at)
        if self.section.only:
            return [WrittenRole(self.section.only, at, found)]
        if not self.section.name:
            items = found.items() if isinstance(found, dict) else ()
            return [WrittenRole(str(name), (*at, name), fields) for name, fields in items]
        listed = enumerate(found if isinstance(found, list) else [])
        return [WrittenRole(str(read(fields, self.section.name, "")), (*at, n), fields) for n, fields in listed]

    def read(self, written: WrittenRole) -> Role:
        section, fields = self.section, written.fields
        counts = (count for path in section.replicas if (count := read(fields, path)) is not None)
        count, groups = next(counts, section.default_replicas.get(written.name, 1)), read(fields, section.groups, 1)
        if not (isinstance(count, int) and isinstance(groups, int)):
            return Role(1, None)
        template = read(fields, section.template or "")
        return Role(count * groups, template if isinstance(dig(template, "spec"), dict) else None, groups)

    def make_scope(self, job: Json | None, role: str) -> Json:
        """Return what a predicate about one of the job's roles reads."""
        found = (each.fields for each in self.list_written(job) if each.name.lower() == role.lower())
        fields = next(found, None)
        given = (
            {key: value for key, value in fields.items() if value not in (None, "")} if isinstance(fields, dict) else {}
        )
        return (job or {}) | {"role": self.section.defaults | given | {"name": role.lower()}}

    def set_count(self, job: Json, written: WrittenRole, count: int) -> None:
        """Give a role about this many pods, in place. It keeps several groups only if one would be too small."""
        role, fields = self.read(written), written.fields
        if fields is None:
            predicates.write(job, f"{self.section.at}.{self.section.replicas[0]}", count)
            return
        size = role.group_size
        if role.groups > 1:
            predicates.write(fields, self.section.groups, math.ceil(count / (size or 1)))
            count = min(count, size)
        given = {path: value for path in self.section.replicas if (value := read(fields, path)) is not None}
        # One that is below the role's size limits how many of its pods run at once.
        for path, value in (given or dict.fromkeys(self.section.replicas, size)).items():
            predicates.write(fields, path, count if value >= size else min(value, count))

    def make_scale_patch(self, job: Json, counts: Mapping[str, int]) -> Json:
        section, wanted = self.section, {name.lower(): count for name, count in counts.items()}
        if not (section.only or section.name):
            spelling = {each.name.lower(): each.name for each in self.list_written(job)}
            roles = {spelling.get(name.lower(), name): count for name, count in counts.items()}
            return predicates.nest(section.at, {name: self._make_counts(count) for name, count in roles.items()})
        if section.only:
            return predicates.nest(section.at, self._make_counts(wanted[section.only]))
        # A merge patch replaces a list as a whole.
        job = copy.deepcopy(job)
        for written in (each for each in self.list_written(job) if each.name.lower() in wanted):
            self.set_count(job, written, wanted[written.name.lower()])
        return predicates.nest(section.at, read(job, section.at))

    def _make_counts(self, count: int) -> Json:
        fields: Json = {}
        for path in self.section.replicas:
            predicates.write(fields, path, count)
        return fields
