"""Describe the fields of Kubernetes' own kinds, from a file that is generated from Kubernetes' client.

Importing the client itself would take several times as long as validating a spec.
"""

import functools
import json
import re
from pathlib import Path
from typing import Any, TypedDict

POD_TEMPLATE = "V1PodTemplateSpec"
# These types stand beside `str`, `int`, `bool`, `float` and `datetime`.
ANY, INT_OR_TEXT, QUANTITY = "object", "int-or-str", "quantity"
FILE = Path(__file__).with_suffix(".json")
_MODELS = {
    "configmap": "V1ConfigMap",
    "deployment": "V1Deployment",
    "event": "CoreV1Event",
    "objectmeta": "V1ObjectMeta",
    "persistentvolumeclaim": "V1PersistentVolumeClaim",
    "pod": "V1Pod",
    "podtemplatespec": POD_TEMPLATE,
    "secret": "V1Secret",
    "service": "V1Service",
}
# A whole manifest of these kinds can be checked.
KINDS = {
    **{("v1", kind): f"V1{kind}" for kind in ("ConfigMap", "PersistentVolumeClaim", "Secret", "Service")},
    ("apps/v1", "Deployment"): "V1Deployment",
    ("batch/v1", "Job"): "V1Job",
}
# This is a type's name, as in a `Model`, or a mapping. That has `items` for a list, or `types`, `required` and the
# schema of any `others` for a mapping, or else a plain `type`. It may have OpenAPI's bounds, `enum` and `pattern`.
# With `model`, its `types` add to that model's.
Schema = str | dict[str, Any]


class Model(TypedDict):
    # A type is another model, a plain type such as `str`, `[]TYPE` for a list, or `{}TYPE` for a mapping.
    types: dict[str, str]
    required: list[str]


@functools.cache
def load() -> dict[str, Model]:
    models: dict[str, Model] = json.loads(FILE.read_bytes())
    return models


def get_shape(kind: str) -> Any:
    """Return a mapping from each field to its shape, or None for a kind that is not known.

    A list's shape is a list of one item, a single value's is `str`, and None stands for anything.
    """
    return _make_shape(_MODELS.get(kind.lower().removesuffix("s"), ""))


@functools.cache
def _make_shape(type_name: str) -> Any:
    if type_name.startswith("[]"):
        return [_make_shape(type_name[2:])]
    if model := load().get(type_name):
        return {field: _make_shape(each) for field, each in model["types"].items()}
    return str if type_name in ("str", "int", "bool", "float", "datetime") else None


def generate() -> str:
    from harness.kube.connection import import_client

    models: dict[str, Model] = {}
    pending = [*_MODELS.values(), *KINDS.values()]
    while pending:
        name = pending.pop()
        if name in models:
            continue
        model = getattr(import_client()[0], name)
        types = {model.attribute_map[field]: _shorten_type(text) for field, text in model.openapi_types.items()}
        required = [each.serialization_alias or key for key, each in model.model_fields.items() if each.is_required()]
        models[name] = Model(types=types, required=required)
        pending += re.findall(r"\w*V\d\w+", " ".join(types.values()))
    return "{\n" + ",\n".join(f'"{name}": {json.dumps(models[name])}' for name in sorted(models)) + "\n}\n"


def _shorten_type(text: str) -> str:
    return re.sub(r"List\[(.*)\]", r"[]\1", re.sub(r"Dict\[str, (.*)\]", r"{}\1", text))


if __name__ == "__main__":
    FILE.write_text(generate())
