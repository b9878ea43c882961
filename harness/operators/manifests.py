"""Render an operator's Kubernetes objects from plain files, a kustomization or a Helm chart."""

import json
import tempfile
from collections.abc import Sequence
from pathlib import Path

from harness.host import commands, outages, packages
from harness.host.deadline import Deadline
from harness.kube.client import Kube
from harness.model.failures import HarnessError, bad_input
from harness.model.kinds.registry import KINDS
from harness.model.objects import Json, get_name, get_pod_spec, is_for_installing, is_workload, list_mappings
from harness.operators import charts, downloads
from harness.operators.sources import is_address
from harness.specs.reading import documents
from harness.specs.reading.documents import Document

# Kubeflow's own manifests come to 3.7 MB.
_MAX_BYTES = 32 << 20
_REMEDY = "See docs/operators.md for what --operator takes."


def render(
    location: str,
    namespace: str,
    values: Sequence[Path],
    deadline: Deadline,
    *,
    kube: Kube | None = None,
    keep_in: Path | None = None,
) -> list[Json]:
    """Return the objects to install. Only a chart depends on the cluster `kube`. A download stays in `keep_in`."""
    is_chart = charts.is_chart(location)
    if values and not is_chart:
        raise bad_input(f"--operator-values is for a Helm chart, and {location} is not one", remedy=_REMEDY)
    try:
        if is_chart:
            read = charts.render(location, namespace, values, deadline, kube, keep_in)
        elif downloads.is_file_address(location):
            with tempfile.TemporaryDirectory() as scratch:
                file = downloads.fetch(location, keep_in or Path(scratch), _MAX_BYTES, deadline)
                shown = Path(Path(location.partition("?")[0]).name)
                read = documents.parse(documents.read_text(file, _MAX_BYTES, shown), shown)
        elif is_address(location) or any(Path(location).glob("[kK]ustomization*")):
            read = _render_kustomization(location, deadline)
            for sibling in _list_siblings(location):
                read += _render_kustomization(str(sibling), deadline)
        else:
            read = [doc for file in documents.list_files(Path(location)) for doc in documents.read(file, _MAX_BYTES)]
        found = list(documents.list_objects(read))
    except HarnessError as problem:
        if problem.failure.cause == "invalid-job-spec":
            raise bad_input(problem.failure.summary, remedy=_REMEDY) from problem
        raise

    for document in found:
        if not (isinstance(document.data.get("apiVersion"), str) and get_name(document.data)):
            raise bad_input(f"{document.where()}: an object needs an apiVersion and a metadata.name", remedy=_REMEDY)
    if not found:
        raise bad_input(f"{location} holds no manifests", remedy=_REMEDY)
    return [document.data for document in found if is_for_installing(document.data)]


def _list_siblings(location: str) -> list[Path]:
    """Return the kustomizations that Kubeflow's repository keeps beside this one, and that its jobs need."""
    kinds = [kind.operator for kind in KINDS.values() if location.endswith(kind.operator.manifests_folder)]
    folders = [Path(location).with_name(name) for kind in kinds for name in kind.sibling_manifests]
    return [folder for folder in folders if folder.is_dir()]


def _run_kustomize(folder: str, location: str, deadline: Deadline) -> list[Document]:
    command: list[str | Path] = [packages.find_tool("kustomize", deadline), "build", folder]

    def run() -> str:
        doing = f"render {location}"
        return commands.run(command, deadline, doing=doing, cause="operator-source-failed", quote_output=False)

    # kustomize drops the status of a failed download, so any error that names an address may be an outage.
    text = outages.retry(run, deadline, signs=r"https?://")
    return documents.parse(text, Path("<kustomize's output>"))


def _render_kustomization(location: str, deadline: Deadline) -> list[Document]:
    if not is_address(location):
        return _run_kustomize(location, location, deadline)
    # As a resource, an address may be a kustomization in a repository or one plain file.
    with tempfile.TemporaryDirectory() as folder:
        Path(folder, "kustomization.yaml").write_text(json.dumps({"resources": [location]}))
        return _run_kustomize(folder, location, deadline)


def make_security_context(user: int) -> Json:
    """Return the settings with which a container of ours is admitted to a restricted namespace."""
    return {
        "runAsUser": user,
        "runAsNonRoot": user != 0,
        "allowPrivilegeEscalation": False,
        "capabilities": {"drop": ["ALL"]},
        "seccompProfile": {"type": "RuntimeDefault"},
    }


def list_running_objects(objects: Sequence[Json]) -> list[Json]:
    """Return the objects that start pods by themselves. A runtime's images are needed only by a job that names it."""
    return [obj for obj in objects if is_workload(obj) or obj["kind"] in ("CronJob", "Job", "Pod")]


def find_operator_container(objects: list[Json]) -> Json:
    workloads = list(filter(is_workload, objects))
    bundled = [word for kind in KINDS.values() for word in kind.operator.bundled_controllers]
    own = [workload for workload in workloads if not any(word in get_name(workload) for word in bundled)] or workloads
    candidates = [container for workload in own for container in list_mappings(get_pod_spec(workload), "containers")]
    if len(candidates) > 1:
        words = ("operator", "manager", "controller")
        candidates = [c for c in candidates if any(word in str(c.get("name")) for word in words)]
    if len(candidates) != 1:
        remedy = "Map its image under [images] in harness.toml, instead of --operator-image or --operator-build."
        raise bad_input("cannot tell which of the manifests' containers is the operator", remedy=remedy)
    return candidates[0]
