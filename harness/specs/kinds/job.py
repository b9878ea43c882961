"""A Job that was saved from a cluster has a selector and labels that the API server refuses to be given."""

import copy

from harness.model.objects import Json, dig
from harness.specs.kinds.base import KindRules

_GENERATED_LABELS = ("controller-uid", "job-name", "batch.kubernetes.io/controller-uid", "batch.kubernetes.io/job-name")


class JobRules(KindRules):
    def strip_generated_fields(self, job: Json) -> Json:
        selected = dig(job, "spec", "selector", "matchLabels")
        if dig(job, "spec", "manualSelector") or not (
            isinstance(selected, dict) and selected.keys() & _GENERATED_LABELS
        ):
            return job
        job = copy.deepcopy(job)
        del job["spec"]["selector"]
        for holder in (job, job["spec"].get("template")):
            for label in _GENERATED_LABELS:
                dig(holder, "metadata", "labels", default={}).pop(label, None)
        return job
