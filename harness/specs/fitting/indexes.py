"""Lower the fields of a Job or a JobSet that name or count indexes, which a smaller job may no longer have."""

from harness.model.objects import Json, dig, list_mappings, walk
from harness.specs.fitting.draft import Draft


def follow_new_size(draft: Draft) -> None:
    for spec in (node for node in walk(draft.job) if node.get("completionMode") != "NonIndexed"):
        if isinstance(size := spec.get("completions"), int):
            _lower(draft, spec, "maxFailedIndexes", size)
            for rule in list_mappings(spec, "successPolicy", "rules"):
                _lower_success_rule(draft, rule, size)
    coordinator = dig(draft.job, "spec", "coordinator", default={})
    for role in list_mappings(draft.job, "spec", "replicatedJobs"):
        if role.get("name") == coordinator.get("replicatedJob"):
            _lower(draft, coordinator, "jobIndex", dig(role, "replicas", default=1) - 1)
            _lower(draft, coordinator, "podIndex", dig(role, "template", "spec", "completions", default=1) - 1)


def _lower_success_rule(draft: Draft, rule: Json, size: int) -> None:
    count = size
    if written := rule.get("succeededIndexes"):
        ends = [[int(end) for end in part.split("-")] for part in str(written).split(",")]
        # If none of its indexes is left, the last one stands in.
        kept = [(each[0], min(each[-1], size - 1)) for each in ends if each[0] < size] or [(size - 1, size - 1)]
        count = sum(last - first + 1 for first, last in kept)
        if ends[-1][-1] >= size:
            parts = (str(first) if first == last else f"{first}-{last}" for first, last in kept)
            draft.set_field(rule, "succeededIndexes", ",".join(parts))
    _lower(draft, rule, "succeededCount", count)


def _lower(draft: Draft, holder: Json, key: str, most: int) -> None:
    if (holder.get(key) or 0) > most:
        draft.set_field(holder, key, most)
