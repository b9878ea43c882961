"""Convert every earlier TFJob API to today's. Whatever changes is noted, and what has no equivalent is refused."""

import copy
import json
import re
from typing import Any

from harness.model import pods
from harness.model.kinds.registry import DEFAULT_KIND as TFJOB
from harness.model.objects import Json, dig, list_containers
from harness.specs.kinds.base import Converted
from harness.specs.problems import FieldProblem, Location, suggest

_FIRST = ("tensorflow.org/v1alpha1", "kubeflow.org/v1alpha1")
_VERSIONS = (*_FIRST, *(f"{TFJOB.group}/{version}" for version in ("v1alpha2", "v1beta1", "v1beta2", "v1")))
_ONCE_FLAT = ("activeDeadlineSeconds", "backoffLimit", "cleanPodPolicy", "schedulingPolicy", "ttlSecondsAfterFinished")
_ROLES = {"MASTER": "Master", "WORKER": "Worker", "PS": "PS"}
_OLD_GPU = "alpha.kubernetes.io/nvidia-gpu"
_OLD_LABELS = r"\b(tf[-_]replica[-_](?:type|index)|tf[-_]job[-_](?:name|role|key)|job_type|task_index|runtime_id)\b"


def convert(job: Json) -> Converted:
    conversion = _Conversion(job)
    return Converted(conversion.job, list(dict.fromkeys(conversion.changes)), conversion.problems)


class _Conversion:
    def __init__(self, original: Json) -> None:
        self.job = copy.deepcopy(original)
        self.changes: list[str] = []
        self.problems: list[FieldProblem] = []

        version = original.get("apiVersion")
        spec = self.job.get("spec")
        if version not in _VERSIONS:
            self._refuse(("apiVersion",), f"should be {TFJOB.api_version}, or an earlier version of it")
        elif version == TFJOB.api_version and not (isinstance(spec, dict) and spec.keys() & set(_ONCE_FLAT)):
            return
        elif not isinstance(spec, dict):
            self._refuse(("spec",), "should be a mapping")
        else:
            if version != TFJOB.api_version:
                self.changes.append(f"{version} became {TFJOB.api_version}")
            self.job |= {"apiVersion": TFJOB.api_version, "kind": TFJOB.name}
            if version in _FIRST:
                self._make_roles(spec)
            self._gather_run_policy(spec)
            self._renew_names(spec)

    def _refuse(self, at: Location, why: str) -> None:
        self.problems.append((at, f"{'.'.join(map(str, at))}: {why}"))

    def _gather_run_policy(self, spec: Json) -> None:
        policy = spec["runPolicy"] = dig(spec, "runPolicy", default={})
        if not isinstance(policy, dict):
            self._refuse(("spec", "runPolicy"), "should be a mapping")
            return
        for field in (field for field in _ONCE_FLAT if field in spec):
            value = spec.pop(field)
            if policy.setdefault(field, value) != value:
                self._refuse(("spec", field), f"differs from spec.runPolicy.{field}; keep one")
            self.changes.append(f"spec.{field} moved under runPolicy")
        if policy.get("cleanPodPolicy") is None:
            policy["cleanPodPolicy"] = "Running"
            self.changes.append("cleanPodPolicy is set to Running, which was the default")

    def _renew_names(self, spec: Json) -> None:
        for amounts in (dig(c, "resources", bound) for c in list_containers(spec) for bound in ("limits", "requests")):
            if isinstance(amounts, dict) and _OLD_GPU in amounts:
                amounts[pods.GPU_RESOURCE] = amounts.pop(_OLD_GPU)
                self.changes.append(f"{_OLD_GPU} became {pods.GPU_RESOURCE}")
        selectors = [dig(template, "spec", "affinity") for template in TFJOB.list_templates(self.job)]
        for label in sorted(set(re.findall(_OLD_LABELS, json.dumps(selectors)))):
            self.changes.append(f"an affinity names the label {label}, which pods no longer have; change it by hand")

    def _make_roles(self, spec: Json) -> None:
        for field, advice in (("tensorboard", "run TensorBoard by itself"), ("tfImage", "name an image in each role")):
            if spec.pop(field, None):
                self._refuse(("spec", field), f"has no equivalent; remove it, and {advice}")
        if spec.pop("RuntimeId", None):
            self.changes.append("spec.RuntimeId, which the operator used to set, is left out")
        entries = spec.pop("replicaSpecs", None)
        scheduler = spec.pop("schedulerName", None)
        if not (isinstance(entries, list) and entries and all(isinstance(entry, dict) for entry in entries)):
            self._refuse(("spec", "replicaSpecs"), "should be a list of mappings")
            return

        roles = spec["tfReplicaSpecs"] = {}
        for position, entry in enumerate(entries):
            at = ("spec", "replicaSpecs", position)
            kind = str(entry.pop("tfReplicaType", None) or "MASTER")
            if kind not in _ROLES:
                self._refuse((*at, "tfReplicaType"), f"there is no type {kind}; {suggest(kind, _ROLES)}")
            elif _ROLES[kind] in roles:
                self._refuse(at, f"a second {kind} has no equivalent; each role has one template")
            else:
                roles[_ROLES[kind]] = self._make_role(entry, scheduler, at, kind)
        self.changes.append("replicaSpecs became tfReplicaSpecs")
        self._check_chief(spec.pop("terminationPolicy", None), "MASTER" if "Master" in roles else "WORKER")

    def _make_role(self, entry: Json, scheduler: Any, at: Location, kind: str) -> Json:
        entry.pop("IsDefaultPS", None)
        if not isinstance(pod := dig(entry, "template", "spec"), dict):
            self._refuse((*at, "template"), f"a {kind} without a template has no equivalent; give it one")
            return entry
        # Anchors may share one template among roles.
        pod = copy.deepcopy(pod)
        entry["template"] = entry["template"] | {"spec": pod}
        if "restartPolicy" in pod:
            entry["restartPolicy"] = pod.pop("restartPolicy")
        if scheduler:
            pod.setdefault("schedulerName", scheduler)
        port = entry.pop("tfPort", None)
        for main in list_containers(pod):
            if port is not None and main.get("name") == TFJOB.main_container:
                listed = main["ports"] if isinstance(main.get("ports"), list) else []
                others = [other for other in listed if dig(other, "containerPort") != port]
                main["ports"] = [*others, {"name": "tfjob-port", "containerPort": port}]
        return entry

    def _check_chief(self, policy: Any, deciding: str) -> None:
        chief = dig(policy, "chief", "replicaName", default=deciding), dig(policy, "chief", "replicaIndex", default=0)
        if chief != (deciding, 0):
            self._refuse(("spec", "terminationPolicy"), f"has no equivalent; only {deciding} 0 can decide this job")
