"""Find what a test refers to that its job cannot have. Such a mistake would make `never` and `absent` always pass."""

from collections.abc import Iterator

from harness.model.objects import dig
from harness.specs import jobs
from harness.specs.problems import FieldProblem, Location, suggest
from harness.specs.schema.spec import Spec


def find_problems(spec: Spec) -> Iterator[FieldProblem]:
    unsupported = [*_find_unsupported(spec), *_find_misnamed_roles(spec)]
    yield from unsupported or _find_unknown_replicas(spec)


def _find_unsupported(spec: Spec) -> Iterator[FieldProblem]:
    kind = spec.job_kind
    has_roles = bool(jobs.get_rules(spec.job).roles_at)
    unless = " or ".join(kind.description.roles.scales_if)
    no_service = f"no {kind.name} has a service for each replica; name one with `object: service/NAME`"
    if spec.declared.roles is not None and not has_roles:
        yield ("roles",), f"no {kind.name} has roles of its own; change it with `patch`"
    for index, step in enumerate(spec.declared.steps):
        if (step.scale or (step.flood and step.flood.scale)) and not kind.can_scale(spec.job):
            yield ("steps", index), f"no {kind.name} can be scaled{f' unless {unless}' if unless else ''}"
        if step.suspend is not None and not kind.can_suspend:
            yield ("steps", index), f"no {kind.title} can be suspended"
        if step.delete and step.delete.service and not kind.has_replica_services:
            yield ("steps", index), no_service
    for at, check in spec.declared.locate_checks():
        if check.condition and check.condition not in kind.conditions:
            known = ", ".join(kind.conditions)
            yield at, f"no {kind.name} has the condition {check.condition}; check a replica's phase, or one of {known}"
        if (check.service or check.services) and not kind.has_replica_services:
            yield at, no_service


def _find_misnamed_roles(spec: Spec) -> Iterator[FieldProblem]:
    """Find a patch by name that would add a role with no containers, where it was meant to change one."""
    kind, job = spec.job_kind, spec.job
    for index, step in enumerate(spec.declared.steps):
        if patch := step.job_patch:
            known, job = kind.get_roles(job), jobs.merge(job, patch)
            for name, role in kind.get_roles(job).items():
                if step.by_name and known and name not in known and not dig(role.template, "spec", "containers"):
                    yield ("steps", index), f"the job has no role {name}; {suggest(name, known)}"


def _find_unknown_replicas(spec: Spec) -> Iterator[FieldProblem]:
    declared = spec.declared
    written = [*jobs.get_rules(spec.job).count_replicas(spec.job, spec.companions).items()]
    for step in declared.steps:
        if not (patch := step.job_patch):
            continue
        if step.by_name:
            written += jobs.get_rules(spec.job).count_replicas(jobs.merge(spec.job, patch), spec.companions).items()
        else:
            written += [(name, role.replicas) for name, role in spec.job_kind.get_roles(patch).items()]
    scaled = [item for step in declared.steps for item in (step.scale or {}).items()]
    most: dict[str, int] = {}
    for name, count in (*written, *scaled):
        most[name.lower()] = max(most.get(name.lower(), 0), count)

    uses: list[tuple[Location, list[str]]] = [
        *((("steps", index), step.replicas) for index, step in enumerate(declared.steps)),
        *((("metrics", index), [each.replica]) for index, each in enumerate(declared.metrics) if each.replica),
        *((at, check.replicas) for at, check in declared.locate_checks() if at[0] == "expect"),
    ]
    known = [f"{role}-{index}" for role, count in most.items() for index in range(min(count, 10))]
    for at, replica in ((at, replica) for at, replicas in uses for replica in replicas):
        role, _, index = replica.rpartition("-")
        if int(index) >= most.get(role, 0):
            yield at, f"the job has no replica {replica}; {suggest(replica, known)}"

    roles = {name.lower() for name, _ in written}
    for position, step in enumerate(declared.steps):
        for role in step.scale or ():
            if role.lower() not in roles:
                yield ("steps", position), f"the job has no role {role} to scale"
