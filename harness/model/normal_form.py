"""Put objects into a form that is the same in any run: lists are keyed by name, and what chance adds is left out."""

import contextlib
import json
import re
from collections import Counter
from collections.abc import Iterator
from typing import Any

import yaml

from harness.model.objects import Json, dig, get_name
from harness.model.record import Record

# This is narrower than the mask for messages, since a duration or an address in a pod's spec is a setting.
_IDS_AND_TIMES = re.compile(
    r"""
    (?P<time>\d{4}-\d\d-\d\dT\d\d:\d\d:\d\d(?:\.\d+)?(?:Z|[+-]\d\d:\d\d))
    | [0-9a-f]{8}(?:-[0-9a-f]{4}){3}-[0-9a-f]{12}
    | \b[0-9a-f]{16,64}\b | \b0x[0-9a-f]{8,16}\b
    """,
    re.VERBOSE,
)
# In a shared namespace, the harness gives each name such an ending.
_UNIQUE_ENDING = re.compile(r"-[0-9a-f]{6}\b")
_METADATA = ("name", "generateName", "labels", "annotations", "ownerReferences", "finalizers")
# These are the fields, labels and annotations that the harness, the cluster or the moment decides.
_LEFT_OUT = re.compile(
    r"""
    uid | nodeName | nodePort | clusterIPs | suspend | observedGeneration | lastReconcileTime | discover_hosts\.sh
    | ca\.crt | tfjob-harness/.* | cloud\.google\.com/neg.* | cni\.projectcalico\.org/.* | topology\.kubernetes\.io/.*
    | kueue\.x-k8s\.io/(?:workload|role-hash) | jobset\.sigs\.k8s\.io/job-key
    | (?:pod-template|controller-revision)-hash | volumeName | (?:pv|volume|volume\.beta)\.kubernetes\.io/.*
    """,
    re.VERBOSE,
)
_TOKEN_VOLUME = "kube-api-access-"


class Normaliser:
    def __init__(self, record: Record) -> None:
        # A job that was refused does not say what its namespace was, which has the same kind of ending.
        self._is_shared = record.namespace_is_shared or not record.job
        names = {get_name(pod): f"{start}*" for pod in record.pods if (start := dig(pod, "metadata", "generateName"))}
        # Much else is called default.
        if (namespace := dig(record.job, "metadata", "namespace", default="default")) != "default":
            names[namespace] = "<namespace>"
        # The name of a test's own namespace is unique, so it is masked even as part of another.
        self._own_namespace = "" if self._is_shared or namespace == "default" else namespace
        self._names = names
        self._texts: dict[str, str] = {}

    def normalise_object(self, obj: Json) -> Json:
        kept = {key: value for key, value in obj.items() if key not in ("kind", "apiVersion", "status")}
        kept["metadata"] = {key: value for key, value in obj["metadata"].items() if key in _METADATA}
        if dig(obj, "spec", "clusterIP", default="None") != "None":
            kept["spec"] = obj["spec"] | {"clusterIP": "<address>"}
        normal: Json = self.normalise(kept)
        return normal

    def normalise(self, value: Any, key: str = "") -> Any:
        if isinstance(value, dict):
            fields = {name: self.normalise(each, name) for name, each in value.items() if not _LEFT_OUT.fullmatch(name)}
            # In the pass that ends a job, Training Operator gives only some roles theirs, by chance.
            if isinstance(fields.get("selector"), str):
                del fields["selector"]
            return {name: each for name, each in fields.items() if each or name not in _METADATA}
        if isinstance(value, list):
            return self._normalise_list(value, key)
        if not isinstance(value, str):
            return value
        text = self.mask(value)
        if text.startswith("{"):
            # A difference within a variable such as TF_CONFIG then has its own path.
            with contextlib.suppress(ValueError, RecursionError):
                return json.loads(text)
        if value.startswith("apiVersion: "):
            # Trainer keeps a copy of the runtime in this way, with the server's own fields.
            with contextlib.suppress(yaml.YAMLError, KeyError, TypeError, AttributeError, RecursionError):
                return self.normalise_object(yaml.load(value, yaml.CBaseLoader))
        return text

    def _normalise_list(self, items: list[Any], key: str) -> Any:
        # JobSet merges them in any order.
        if key == "tolerations":
            items = sorted(items, key=lambda item: json.dumps(item, sort_keys=True))
        if not all(isinstance(item, dict) and isinstance(item.get("name"), str) for item in items):
            return [self.normalise(item) for item in items]
        named: Json = {}
        counts: Counter[str] = Counter()
        for item in (item for item in items if not item["name"].startswith(_TOKEN_VOLUME)):
            name = self.mask(item["name"])
            counts[name] += 1
            rest = self.normalise({field: each for field, each in item.items() if field != "name"})
            named[f"[{name}]" if counts[name] == 1 else f"[{name} #{counts[name]}]"] = rest
        # They run one after another.
        if key == "initContainers" and len(named) > 1:
            named["(order)"] = list(counts)
        return named

    def mask(self, text: str) -> str:
        if text not in self._texts:
            masked = text.replace(self._own_namespace, "<namespace>") if self._own_namespace else text
            for name in (name for name in self._names if name in text):
                masked = re.sub(rf"(?<![\w-]){re.escape(name)}(?![\w-])", self._names[name], masked)
            masked = _IDS_AND_TIMES.sub(lambda found: "<time>" if found["time"] else "<id>", masked)
            self._texts[text] = _UNIQUE_ENDING.sub("", masked) if self._is_shared else masked
        return self._texts[text]


def list_changed_fields(before: Any, after: Any, path: str = "") -> Iterator[tuple[str, Any, Any]]:
    """Yield the path and both values of each field that differs. An absent field is None."""
    if before == after:
        return
    if isinstance(before, dict) and isinstance(after, dict):
        for key in before | after:
            inner = f"{path}.{key}" if path and not key.startswith("[") else path + key
            yield from list_changed_fields(before.get(key), after.get(key), inner)
    elif (
        isinstance(before, list) and isinstance(after, list) and all(isinstance(each, dict) for each in before + after)
    ):
        lost, gained = [each for each in before if each not in after], [each for each in after if each not in before]
        if len(lost) == len(gained) == 1 and before.index(lost[0]) == after.index(gained[0]):
            yield from list_changed_fields(lost[0], gained[0], f"{path}[{before.index(lost[0])}]")
        elif lost or gained:
            yield f"{path}[]", lost or None, gained or None
        else:
            yield path, before, after
    elif isinstance(before, str) and isinstance(after, str) and "\n" in before and "\n" in after:
        # A script is too long to show whole.
        old, new = before.splitlines(), after.splitlines()
        gone, added = (
            "\n".join(line for line in own if line not in other) for own, other in ((old, set(new)), (new, set(old)))
        )
        yield (f"{path} (lines)", gone or None, added or None) if gone or added else (path, before, after)
    else:
        yield path, before, after
