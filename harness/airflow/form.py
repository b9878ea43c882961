"""The settings as typed params, which Airflow checks and shows as its trigger form."""

from pathlib import Path
from typing import Any

from airflow.sdk import Param

from harness.pipeline.occasions import NOT_PARAMS
from harness.pipeline.settings import Settings, outlines

# The form opens with these. The other settings are folded away below them.
_FIRST = {
    "operator": "reference, none, kubeflow@REF, git+URL@REF#PATH, or manifests, a kustomization or a chart.",
    "operator_image": "The operator's image. From git, it may hold {sha}.",
    "specs": "Files, folders or bundled suites, one on each line.",
    "select": "Only these tests, one on each line. Takes * and ?.",
    "cluster": "Where the tests run.",
    "kubernetes_version": "For kind or gke.",
    "timeout": "Seconds for each test.",
    "retries": "Run a failed test again. A pass is then flaky.",
    "keep": "Leave the cluster running until it expires.",
}
_SECTIONS = {
    "What a pull request changes": ("job_type", "repo", "base_ref", "base_sha", "pull", "pull_sha"),
    "Operator and images": ("operator", "ready_timeout", "image", "load_image", "docker", "offline"),
    "Cluster": ("kube", "context", "kind", "gke", "namespace", "allow_disruptive", "site", "keep"),
    "Tests and results": ("",),
}
_KEPT_KEYWORDS = ("minimum", "maximum", "exclusiveMinimum", "enum")


def params(settings: Settings, folder: Path) -> dict[str, Param]:
    values = _relative(settings.model_dump(mode="json"), f"{folder}/")
    found = {name: Param(values[name], title=name, description=text, **_schema(name)) for name, text in _FIRST.items()}
    for section, prefixes in _SECTIONS.items():
        for name in Settings.model_fields:
            if name.startswith(prefixes) and name not in (*found, *NOT_PARAMS):
                found[name] = Param(values[name], title=name, section=section, **_schema(name))
    return found


def _schema(name: str) -> dict[str, Any]:
    """As much as the form understands. The task `plan` checks the rest."""
    outline = outlines()[name]
    # Null, which stands for the job's own value, is also what makes a field optional.
    return {"type": [outline["type"], "null"]} | {key: outline[key] for key in _KEPT_KEYWORDS if key in outline}


def _relative(value: Any, prefix: str) -> Any:
    """The worker that gets these back may keep the folder elsewhere."""
    if isinstance(value, list):
        return [_relative(item, prefix) for item in value]
    if isinstance(value, dict):
        return {key: _relative(item, prefix) for key, item in value.items()}
    return f"./{value.removeprefix(prefix)}" if isinstance(value, str) and value.startswith(prefix) else value
