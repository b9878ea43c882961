"""Give one test what the settings name and, if it is fitted, stand-ins for whatever else it lacks."""

import copy

from harness.kube.client import Kube
from harness.model.changes import JobChange
from harness.model.objects import get_name
from harness.runner.setup.context import RunContext
from harness.runner.setup.supplies import given, real_job, references
from harness.runner.setup.supplies.inventory import Inventory
from harness.runner.setup.supplies.storage import CLAIM, StorageStandIns
from harness.specs.schema.spec import Spec


def supply(kube: Kube, spec: Spec, context: RunContext) -> Spec:
    supplies, scope = context.supplies, context.scope
    job, companions = copy.deepcopy((spec.job, list(spec.companions)))
    companions = [obj for obj in companions if not (obj["kind"] == CLAIM and get_name(obj) in supplies.claims)]
    changes = list(given.show_claims([job, *companions], supplies.claims))
    if supplies.hf_cache:
        job = given.show_hf_cache(job, supplies)
        changes.append(JobChange("gave it this host's Hugging Face cache, read-only"))
    if supplies.env:
        given.set_variables(job, supplies.env)
        changes.append(JobChange(f"set {', '.join(supplies.env)}"))
    if context.fit and spec.is_fitted:
        inventory = Inventory(kube, scope.shared_namespace, is_ours=context.fit.is_ours)
        changes += references.leave_out_unserved(job, companions, inventory)
        own_name = scope.get_job_name(job)
        stand_ins = StorageStandIns(companions, inventory, supplies, own_name, may_write=context.may_disrupt)
        changes += stand_ins.supply(job)
        if scope.shared_namespace:
            changes += real_job.keep_apart(job, companions, own_name)
        changes += references.supply(job, companions, inventory, scope.site.service_account)
    return spec.changed(list(dict.fromkeys(changes)), job=job, companions=tuple(companions)) if changes else spec
