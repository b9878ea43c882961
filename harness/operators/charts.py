"""Fetch a Helm chart with its dependencies, and render it for the cluster that it goes to."""

import io
import json
import os
import re
import shutil
import tarfile
import tempfile
import zlib
from collections.abc import Iterable, Iterator, Mapping, Sequence
from functools import partial
from pathlib import Path, PurePosixPath

from harness.containers.references import is_on_loopback
from harness.host import cache, commands, dirs, files, outages, packages
from harness.host.deadline import Deadline
from harness.host.terminal import log_and_ignore
from harness.kube.client import Kube
from harness.model.failures import HarnessError
from harness.model.objects import Json, dig, get_name, list_mappings
from harness.operators.cluster_view import ClusterView
from harness.operators.sources import is_address
from harness.specs.reading import documents
from harness.specs.reading.documents import Document

_RELEASE = "operator"
_ARCHIVES = (".tgz", ".tar.gz")
_ASKS_ABOUT_CLUSTER = re.compile(rb"Capabilities|\blookup\b|kubeVersion")
# Each row has a file that lists dependencies, and the file that locks them. The second is for charts of API v1.
_DEPENDENCY_FILES = (("Chart.yaml", "Chart.lock"), ("requirements.yaml", "requirements.lock"))


class NeedsCluster(HarnessError):
    """A chart could not be rendered without a cluster, and may yet be with one."""


def is_chart(location: str) -> bool:
    return location.startswith("oci://") or location.endswith(_ARCHIVES) or Path(location, "Chart.yaml").is_file()


def render(
    location: str, namespace: str, values: Sequence[Path], deadline: Deadline, kube: Kube | None, keep_in: Path | None
) -> list[Document]:
    """Render the chart, for `kube` if there is one yet. What is fetched stays in `keep_in`, for later steps."""
    with tempfile.TemporaryDirectory() as scratch:
        helm = _Helm(location, deadline, Path(scratch))
        chart = helm.fetch(keep_in or Path(scratch))
        words = [str(chart), "--include-crds", f"--namespace={namespace}", *(f"--values={file}" for file in values)]
        content = dict(_list_files(chart))
        asks = any(map(_ASKS_ABOUT_CLUSTER.search, [*content.values(), *(files.read(file) or b"" for file in values)]))
        if kube and asks:
            return helm.render_for(kube, words, _find_crds(_parse_crd_files(content)))
        try:
            return helm.render(words)
        except HarnessError as problem:
            if asks and problem.failure.cause == "operator-source-failed":
                raise NeedsCluster(problem.failure) from None
            raise


class _Helm:
    def __init__(self, location: str, deadline: Deadline, scratch: Path) -> None:
        self._location = location
        self._deadline = deadline
        self._scratch = scratch
        self._program = packages.find_tool("helm", deadline)

    def _run(self, doing: str, *words: str | Path, env: Mapping[str, str] | None = None) -> str:
        run = partial(
            commands.run,
            [self._program, *words],
            self._deadline,
            doing=f"{doing} {self._location}",
            cause="operator-source-failed",
            env=env,
            quote_output=False,
        )
        return outages.retry(run, self._deadline)

    def fetch(self, folder: Path) -> Path:
        """Return a chart on this host that lacks nothing. A build fetches it once, so that all its steps agree."""
        if not (is_address(self._location) or _lacks_dependencies(Path(self._location))):
            return Path(self._location)
        final = folder / f"chart-{cache.make_key(self._location)}"
        if not final.is_dir():
            dirs.make_private_folder(folder.parent, folder.name)
            with tempfile.TemporaryDirectory(dir=folder) as parent:
                draft = Path(parent, "draft")
                draft.mkdir()
                if is_address(self._location):
                    self._pull(draft)
                else:
                    self._add_dependencies(draft)
                with log_and_ignore(OSError, "keep the chart, which another step may have just done"):
                    draft.rename(final)
        return next(final.iterdir())

    def _pull(self, target: Path) -> None:
        # Some versions of Helm would print what they had pulled among the manifests, so this is a command of its own.
        words = "pull", self._location, f"--destination={target}"
        try:
            self._run("fetch", *words)
        except HarnessError:
            # As with Docker, a registry on loopback may speak plain HTTP.
            if not (self._location.startswith("oci://") and is_on_loopback(self._location.removeprefix("oci://"))):
                raise
            self._run("fetch", *words, "--plain-http")

    def _add_dependencies(self, target: Path) -> None:
        source = Path(self._location).absolute()
        copy = target / "chart"
        shutil.copytree(source, copy, ignore=shutil.ignore_patterns(".git"), ignore_dangling_symlinks=True)
        # `dependency build` would honour the lock, but only after a `helm repo add` for each repository.
        for listing, lock in _DEPENDENCY_FILES:
            locked = list_mappings(_read_mapping(copy / lock), "dependencies")
            metadata = _read_mapping(copy / listing)
            dependencies = list_mappings(metadata, "dependencies")
            for dependency in dependencies:
                if same := next((each for each in locked if _identify(each) == _identify(dependency)), None):
                    locked.remove(same)
                    dependency["version"] = same.get("version")
                if (repository := str(dependency.get("repository"))).startswith("file://"):
                    dependency["repository"] = f"file://{source / repository.removeprefix('file://')}"
            if dependencies:
                (copy / listing).write_text(json.dumps(metadata, ensure_ascii=False), encoding="utf-8")
        self._run("fetch the dependencies of", "dependency", "update", copy)

    def render(self, words: Sequence[str], env: Mapping[str, str] | None = None) -> list[Document]:
        text = self._run("render", "template", _RELEASE, *words, env=env)
        # Helm lets the last of a repeated key win, as when two helpers set one label.
        found = list(documents.list_objects(documents.parse(text, Path("<helm's output>"), repeated_keys=[])))
        for document in found:
            _complete_metadata(document.data)
        return found

    def render_for(self, kube: Kube, words: Sequence[str], crds: list[Json]) -> list[Document]:
        """Render as `helm install` does, which installs the `crds` of the crds/ folders before it asks the cluster."""
        with ClusterView(kube) as view:
            try:
                found = self._render_through(view, words, crds)
            except HarnessError as problem:
                # Helm does not know the kinds of CRDs that are templates, though we can install those in order.
                templated: list[Json] = []
                with log_and_ignore(HarnessError, "render the chart without a cluster"):
                    templated = _find_crds(self.render(words))
                if problem is view.problem or {*map(get_name, templated)} <= {*map(get_name, crds)}:
                    raise
                return self._render_through(view, words, templated)
            # A subchart that is switched off brings no CRDs.
            names = {get_name(crd) for crd in _find_crds(found)}
            installed = [crd for crd in crds if get_name(crd) in names]
            return found if installed == crds else self._render_through(view, words, installed)

    def _render_through(self, view: ClusterView, words: Sequence[str], crds: list[Json]) -> list[Document]:
        view.crds = crds
        kubeconfig = {
            "current-context": "view",
            "contexts": [{"name": "view", "context": {"cluster": "view"}}],
            "clusters": [{"name": "view", "cluster": {"server": view.url}}],
        }
        files.replace(self._scratch / "kubeconfig", json.dumps(kubeconfig).encode(), files.PRIVATE)
        variables = {name: value for name, value in os.environ.items() if not name.startswith("HELM_KUBE")} | {
            "KUBECONFIG": str(self._scratch / "kubeconfig"),
            "KUBECACHEDIR": tempfile.mkdtemp(dir=self._scratch),
            "HELM_DRIVER": "secret",
        }
        # The installation itself checks the objects, and refuses to replace those of others.
        options = ["--dry-run=server", "--disable-openapi-validation", "--take-ownership"]
        if (packages.find_version(self._program, self._deadline) or (4, 0)) < (4, 0):
            options.append("--validate")
        try:
            found = self.render([*words, *options], variables)
        except HarnessError:
            if not view.problem:
                raise
        # Helm may also have gone on without an API group that it could not read.
        if view.problem:
            raise view.problem
        return found


def _complete_metadata(obj: Json) -> None:
    """Do what Helm would do as it created the object, since we apply objects by name."""
    if isinstance(metadata := obj.get("metadata"), dict):
        if not metadata.get("namespace"):
            metadata.pop("namespace", None)
        if not metadata.get("name") and (prefix := metadata.pop("generateName", None)):
            metadata["name"] = f"{str(prefix)[:58]}{cache.make_key(str(prefix), repr(obj))[:5]}"


def _list_files(chart: Path) -> Iterator[tuple[PurePosixPath, bytes]]:
    """Yield the files of a chart and its subcharts, whether they are folders or archives."""
    if not chart.is_dir():
        yield from _open_archive(PurePosixPath(), files.read(chart) or b"")
        return
    own = [chart / name for name in ("Chart.yaml", "values.yaml")]
    for folder in (chart / "templates", chart / "crds"):
        own += [Path(parent, name) for parent, _, names in os.walk(folder, followlinks=True) for name in sorted(names)]
    yield from ((PurePosixPath(path.relative_to(chart)), path.read_bytes()) for path in own if path.is_file())
    for subchart in sorted(chart.glob("charts/*")):
        yield from (("charts" / PurePosixPath(subchart.name) / name, data) for name, data in _list_files(subchart))


def _open_archive(prefix: PurePosixPath, data: bytes) -> Iterator[tuple[PurePosixPath, bytes]]:
    try:
        with tarfile.open(fileobj=io.BytesIO(data)) as archive:
            found = {
                prefix / each.name: file.read()
                for each in archive
                if each.isfile() and (file := archive.extractfile(each))
            }
    except (tarfile.TarError, OSError, EOFError, zlib.error):
        # Helm says what is wrong with it.
        return
    for name, content in found.items():
        if name.suffix == ".tgz":
            yield from _open_archive(name, content)
        else:
            yield name, content


def _parse_crd_files(content: Mapping[PurePosixPath, bytes]) -> Iterator[Document]:
    for name, data in content.items():
        if "crds" in name.parts and "templates" not in name.parts and name.suffix in documents.SUFFIXES:
            with log_and_ignore(HarnessError, "read a chart's CRDs"):
                yield from _parse(data, Path(name))


def _find_crds(found: Iterable[Document]) -> list[Json]:
    return [document.data for document in found if dig(document.data, "kind") == "CustomResourceDefinition"]


def _parse(data: bytes, path: Path) -> list[Document]:
    return documents.parse(files.decode(data, "replace"), path, repeated_keys=[])


def _read_mapping(path: Path) -> Json:
    found = _parse(files.read(path) or b"", path)
    return found[0].data if found and isinstance(found[0].data, dict) else {}


def _identify(dependency: Json) -> tuple[object, object]:
    return dependency.get("name"), dependency.get("repository")


def _lacks_dependencies(chart: Path) -> bool:
    if not chart.is_dir():
        return False
    listings = [_read_mapping(chart / name) for name, _ in _DEPENDENCY_FILES]
    present = {
        dig(document.data, "name")
        for name, data in _list_files(chart)
        if name.name == "Chart.yaml" and name.parts[0] == "charts"
        for document in _parse(data, chart / name)
    }
    return any(
        dependency.get("name") not in present for each in listings for dependency in list_mappings(each, "dependencies")
    )
