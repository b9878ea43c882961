"""Faults in what the webhook refuses."""

from collections.abc import Callable, Iterator

from reference_operator import validation
from reference_operator.api import Json
from reference_operator.faults.seeding import instead_of

_Real = Callable[[Json, Json | None], Iterator[str]]


@instead_of(validation, "problems")
def any_container_name_accepted(real: _Real, job: Json, before: Json | None) -> Iterator[str]:
    return (problem for problem in real(job, before) if "container with name" not in problem)


@instead_of(validation, "problems")
def chief_beside_master_accepted(real: _Real, job: Json, before: Json | None) -> Iterator[str]:
    return (problem for problem in real(job, before) if "Chief or Master" not in problem)


@instead_of(validation, "problems")
def updates_not_validated(real: _Real, job: Json, before: Json | None) -> Iterator[str]:
    return iter(()) if before else real(job, before)
