"""Reduce a CRD to the facts that a manifest can be checked against, and keep those of the bundled kinds.

`python -m harness.kube.crds PROJECT RELEASE FILE...` adds a release, from the files that hold its CRDs.
"""

import functools
import json
import re
import sys
from collections.abc import Iterator
from pathlib import Path
from typing import Any, NamedTuple

from harness.kube import schemas
from harness.kube.schemas import Schema
from harness.model.objects import Json, dig, list_mappings

FILE = Path(__file__).with_suffix(".json")
KIND = "CustomResourceDefinition"
_PLAIN_TYPES = {"boolean": "bool", "integer": "int", "number": "float", "string": "str"}
_RULES = ("enum", "minimum", "maximum", "minLength", "maxLength", "minItems", "maxItems", "pattern")
# A CRD spells out each of Kubernetes' own types that it uses. These fields give one away.
_MARKS = {
    "V1Affinity": {"nodeAffinity", "podAffinity", "podAntiAffinity"},
    "V1Container": {"name", "image", "livenessProbe", "terminationMessagePath"},
    "V1EnvVar": {"name", "value", "valueFrom"},
    "V1JobSpec": {"completions", "completionMode", "manualSelector", "template"},
    "V1PersistentVolumeClaimSpec": {"accessModes", "dataSource", "storageClassName", "volumeMode"},
    "V1PodSecurityContext": {"fsGroup", "supplementalGroups", "sysctls"},
    "V1PodSpec": {"containers", "dnsPolicy", "hostIPC", "hostNetwork"},
    "V1ResourceRequirements": {"claims", "limits", "requests"},
    "V1SecurityContext": {"capabilities", "privileged", "procMount"},
    "V1Volume": {"name", "emptyDir", "fc", "iscsi"},
}


class Release(NamedTuple):
    project: str
    version: str
    schema: Schema


def list_releases(api_version: str, kind: str) -> list[Release]:
    """Return the releases that are known to serve a kind, the oldest first."""
    entries = _load().get(f"{api_version} {kind}", [])
    found = [Release(project, version, schema) for project, versions, schema in entries for version in versions]
    return sorted(found, key=lambda release: [*map(int, re.findall(r"\d+", release.version))])


@functools.cache
def _load() -> dict[str, list[tuple[str, list[str], Schema]]]:
    loaded: dict[str, list[tuple[str, list[str], Schema]]] = json.loads(FILE.read_bytes())
    return loaded


def read_versions(crd: Json) -> Iterator[tuple[str, Schema]]:
    """Yield each apiVersion that a CRD gives a schema to, with that schema."""
    for version in list_mappings(crd, "spec", "versions"):
        if isinstance(written := dig(version, "schema", "openAPIV3Schema"), dict):
            if isinstance(fields := written.get("properties"), dict):
                # Every object has the first three, and a manifest's status is never sent.
                always = {"apiVersion": {}, "kind": {}, "metadata": {"type": "object"}, "status": {}}
                written = written | {"properties": fields | always}
            yield f"{dig(crd, 'spec', 'group')}/{version.get('name')}", _reduce(written)


def _reduce(written: Any, key: str = "") -> Schema:
    if not isinstance(written, dict):
        return schemas.ANY
    if written.get("x-kubernetes-int-or-string"):
        return schemas.QUANTITY if "KMGTPE" in str(written.get("pattern")) else schemas.INT_OR_TEXT
    rules = {name: written[name] for name in _RULES if _is_usable(name, written.get(name))}
    if written.get("type") == "array":
        return {"items": _reduce(written.get("items")), **rules}
    if written.get("type") == "object":
        return _reduce_object(written, key)
    plain = _PLAIN_TYPES.get(str(written.get("type")), schemas.ANY)
    return {"type": plain, **rules} if rules else plain


def _is_usable(rule: str, value: object) -> bool:
    return isinstance(value, {"enum": list, "pattern": str}.get(rule, (int, float)))


def _reduce_object(written: Json, key: str) -> Schema:
    fields = written["properties"] if isinstance(written.get("properties"), dict) else {}
    others = written.get("additionalProperties")
    is_open = others or written.get("x-kubernetes-preserve-unknown-fields")
    model = next((name for name, marks in _MARKS.items() if marks <= fields.keys()), None)
    if key == "metadata" and fields.keys() <= schemas.load()["V1ObjectMeta"]["types"].keys():
        model = "V1ObjectMeta"
    if model and not is_open:
        # It may be from another release of Kubernetes than ours, or add fields of its own.
        more = {name: _reduce(each) for name, each in fields.items() if name not in schemas.load()[model]["types"]}
        return {"model": model, "types": more} if more else model
    types = {str(name): _reduce(each, name) for name, each in fields.items()}
    if written.get("x-kubernetes-embedded-resource"):
        types |= {"apiVersion": "str", "kind": "str", "metadata": "V1ObjectMeta"}
    reduced: Json = {"types": types}
    listed = written["required"] if isinstance(written.get("required"), list) else []
    if "onJobFailureReasons" in fields:
        # JobSet's webhook names a failure rule that has no name.
        listed = [name for name in listed if name != "name"]
    # The API server fills in a default before it looks for what is missing.
    if required := [name for name in types if name in listed and dig(fields, name, "default") is None]:
        reduced["required"] = required
    return reduced | ({"others": _reduce(others)} if is_open else {})


def add_release(project: str, version: str, objects: list[Json]) -> str:
    """Return the file's text with this release's schemas of the bundled kinds and their runtimes."""
    from harness.model.kinds.registry import KINDS

    wanted = {(kind.api_version, kind.name) for kind in KINDS.values()}
    known = json.loads(FILE.read_bytes())
    for crd in (obj for obj in objects if dig(obj, "kind") == KIND):
        kind = crd["spec"]["names"]["kind"]
        for api_version, schema in read_versions(crd):
            if (api_version, kind) in wanted or kind.endswith("TrainingRuntime"):
                entries = known.setdefault(f"{api_version} {kind}", [])
                for entry in entries:
                    entry[1] = [each for each in entry[1] if each != version]
                if not (same := next((entry for entry in entries if entry[2] == schema), None)):
                    entries.append(same := [project, [], schema])
                same[1].append(version)
    rows = {name: [json.dumps(e, separators=(",", ":")) for e in known[name] if e[1]] for name in sorted(known)}
    return "{\n" + ",\n".join(f'"{name}": [\n' + ",\n".join(each) + "\n]" for name, each in rows.items()) + "\n}\n"


if __name__ == "__main__":
    import yaml

    _read = [obj for name in sys.argv[3:] for obj in yaml.load_all(Path(name).read_bytes(), yaml.CSafeLoader)]
    FILE.write_text(add_release(sys.argv[1], sys.argv[2], _read))
