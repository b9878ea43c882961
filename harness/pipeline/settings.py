"""Settings: harness.toml, then TFJOB_HARNESS_* variables, then flags or DAG params. See docs/settings.md."""

import json
import os
import re
import tomllib
from collections.abc import Mapping
from pathlib import Path
from typing import Annotated, Any, Literal, Self

from pydantic import AfterValidator, BaseModel, BeforeValidator, Field, ValidationError, model_validator

from harness.clusters.gke.options import GkeOptions
from harness.host.images import names
from harness.model.failures import HarnessError, bad_input
from harness.model.redaction import redact
from harness.operators import faults, sources
from harness.pipeline import prow_environment
from harness.reports.prow import Job, JobType
from harness.specs import documents, loading, problems
from harness.specs.schema import Capability, Name, Seconds
from harness.specs.site import Site
from harness.stores.store import is_bucket

FILE = Path("harness.toml")
_PREFIX = "TFJOB_HARNESS_"
_NOT_SETTINGS = ("cache_dir", "state_dir")


def _not_empty(text: str) -> str:
    if not text.strip():
        raise ValueError("is empty; if it came from a shell variable, that is not set")
    return text


# An empty value would otherwise fall back on a default, and the wrong thing would be tested.
_Text = Annotated[str, AfterValidator(_not_empty)]


def _absolute(path: str | Path) -> Path:
    # Steps may run in other processes, with other working directories.
    return Path(os.path.expanduser(path)).absolute()  # noqa: PTH111 (leaves an unknown ~user alone)


_AbsolutePath = Annotated[Path, AfterValidator(_absolute)]


def _results(place: str) -> str:
    if is_bucket(place):
        if not re.fullmatch(r"gs://[a-z0-9][a-z0-9._-]*(/[\w.=+-]+)*/?", place) or ".." in place.split("/"):
            raise ValueError("should look like gs://BUCKET or gs://BUCKET/PREFIX")
        return place.rstrip("/")
    if not place or re.match(r"\w+:/", place):
        raise ValueError("should be a folder or a gs:// address")
    return str(_absolute(place))


def _spec(source: str) -> str:
    return source if source in loading.suites() or not _absolute(source).exists() else str(_absolute(source))


def _without_secrets(text: str) -> str:
    if redact(text) != text:
        raise ValueError("should hold no token or key, as it is stored with the results; refer to a $VARIABLE")
    return text


def _version(text: str) -> str:
    if not re.fullmatch(r"v?\d+\.\d+(\.\d+(-gke\.\d+)?)?", text):
        raise ValueError("should be a version, such as 1.34.3")
    return text.removeprefix("v")


def _assignments(given: object) -> object:
    if not isinstance(given, list):
        return given
    if not all("=" in str(item) for item in given):
        raise ValueError("should look like NAME=VALUE")
    return dict(str(item).split("=", 1) for item in given)


_Namespace = Annotated[str, Field(pattern=r"^[a-z0-9]([a-z0-9-]{0,61}[a-z0-9])?$")]


class StepTimeouts(BaseModel, frozen=True, extra="forbid"):
    plan: Seconds = 600
    provision: Seconds = 2400
    build_operator: Seconds = 1800
    load_images: Seconds = 1800
    deploy_operator: Seconds = 300
    collect: Seconds = 120
    teardown: Seconds = 3600
    finish: Seconds = 300


class Settings(BaseModel, frozen=True, extra="forbid", validate_default=True, coerce_numbers_to_str=True):
    specs: tuple[Annotated[_Text, AfterValidator(_spec)], ...] = ("smoke",)
    select: tuple[str, ...] = ()
    tag: tuple[str, ...] = ()
    var: Annotated[dict[str, str | int | float | bool], BeforeValidator(_assignments)] = Field(default_factory=dict)
    known_failures: dict[str, _Text] = Field(default_factory=dict)
    require: tuple[Capability, ...] = ()
    timeout: Seconds | None = None
    parallel: int = Field(4, ge=1, le=256)
    retries: int = Field(0, ge=0, le=20)
    fail_on_flaky: bool = False
    repeat: int = Field(1, ge=1, le=1000)
    rerun_failed: _Text | None = None

    cluster: Literal["auto", "embedded", "kind", "gke", "existing"] = "auto"
    kubeconfig: _AbsolutePath | None = None
    context: _Text | None = None
    kind_node_image: _Text | None = None
    kubernetes_version: Annotated[str, AfterValidator(_version)] | None = None
    kind_workers: int = Field(0, ge=0, le=32)
    gke: GkeOptions = GkeOptions()
    namespace: _Namespace | None = None
    allow_disruptive: bool = False
    site: Site = Site()
    reuse: bool = False
    keep: bool = False
    keep_hours: float = Field(8, gt=0, le=24 * 90)

    images: dict[str, str] = Field(default_factory=dict)
    load_image: tuple[_AbsolutePath, ...] = ()
    image_loading: bool = True
    image_registry: str | None = Field(None, pattern=r"^[\w.:-]+(/[\w.-]+)*$")
    image_builder: Literal["auto", "native", "docker"] = "auto"
    docker_base_image: str = "python:3.12-slim"
    offline: bool = False

    operator: Annotated[_Text, AfterValidator(sources.normalised), AfterValidator(_without_secrets)] | None = None
    operator_image: _Text | None = None
    operator_build: Annotated[_Text, AfterValidator(_without_secrets)] | None = None
    operator_fault: Annotated[str, AfterValidator(faults.known)] | None = None
    operator_values: tuple[_AbsolutePath, ...] = ()
    operator_namespace: _Namespace = "default"
    ready_timeout: Seconds = 300

    results: Annotated[str, AfterValidator(_results)] = "results"
    job_name: Name = "tfjob-e2e"
    job_type: JobType = "periodic"
    repo: str | None = Field(None, pattern=r"^\w[\w.-]*(/[\w.-]+)+$")
    base_ref: str | None = None
    base_sha: str | None = None
    pull: int | None = Field(None, ge=1)
    pull_sha: str | None = None

    step_timeouts: StepTimeouts = StepTimeouts()
    lease_seconds: Seconds = 600

    @model_validator(mode="after")
    def _consistent(self) -> Self:
        if self.job_type == "presubmit" and not (self.repo and self.pull):
            raise ValueError("a presubmit job needs the settings repo (ORG/NAME) and pull")
        if (self.kubeconfig or self.context) and self.cluster != "existing":
            raise ValueError("a kubeconfig or context is only for --cluster existing")
        if self.has_kind_options and self.cluster not in ("auto", "kind"):
            raise ValueError("a node image and workers are only for --cluster kind")
        if (version := self.kubernetes_version) and self.cluster != "gke":
            if self.cluster in ("embedded", "existing") or self.kind_node_image:
                raise ValueError("--kubernetes-version is only for --cluster gke, and for kind without a node image")
            if not re.fullmatch(r"\d+\.\d+\.\d+", version):
                raise ValueError("kind needs a full --kubernetes-version, such as 1.34.3")
        if self.cluster == "gke" and not self.gke.project:
            raise ValueError("--cluster gke needs --gke-project")
        if self.gke.gpu and self.cluster == "auto":
            raise ValueError("a GPU pool needs --cluster gke")
        if self.gke.cluster and (self.cluster != "existing" or self.kubeconfig or self.context):
            raise ValueError("--gke-cluster is for --cluster existing, in place of a kubeconfig")
        if self.namespace and self.cluster != "existing":
            raise ValueError("--namespace is for --cluster existing, and names one that is there")
        return self

    @model_validator(mode="after")
    def _tests_the_code_that_it_names(self) -> Self:
        source, image, command = self.operator_source, self.operator_image, self.operator_build
        if (image or command or self.operator_values) and source == sources.NONE:
            raise ValueError("an image, a build command or values need an --operator to install")
        if self.operator_fault and source != sources.REFERENCE:
            raise ValueError("--operator-fault is only for --operator reference")
        if image and command:
            raise ValueError("give --operator-image or --operator-build, not both")
        if self.offline and source.startswith("oci://") and not names.is_on_loopback(source.removeprefix("oci://")):
            raise ValueError(f"--offline forbids fetching {source}")
        is_git = sources.git_source(source) is not None
        if is_git and not (image or command or sources.is_kubeflow_release(source)):
            raise ValueError(
                f"the manifests of {source} name a fixed image, so its code would go untested; give --operator-image "
                "'REPO:{sha}' or --operator-build COMMAND, or --operator-image pinned to test only the manifests"
            )
        if re.search("[{}]", re.sub(r"\{(short_)?sha\}", "", image or "") if is_git else image or ""):
            raise ValueError("--operator-image can hold {sha} and {short_sha}, and only for an operator from git")
        return self

    @property
    def step_seconds(self) -> dict[str, float]:
        limits = {name.replace("_", "-"): seconds for name, seconds in self.step_timeouts}
        # A stock-out can take a zone most of that time to report.
        zones = len(self.gke.zones) if self.cluster == "gke" else 1
        return limits | {"provision": limits["provision"] * zones, "wait-ready": self.ready_timeout}

    @property
    def required(self) -> set[str]:
        # Whoever pays for a GPU pool does not want its test skipped.
        return {*self.require, *(["gpu"] if self.cluster == "gke" and self.gke.gpu else [])}

    @property
    def has_kind_options(self) -> bool:
        return bool(self.kind_node_image or self.kind_workers)

    @property
    def operator_source(self) -> str:
        # Nothing is installed in someone's own cluster unless they ask for it.
        return self.operator or (sources.NONE if self.cluster == "existing" else sources.REFERENCE)

    @property
    def job(self) -> Job:
        refs = self.model_dump(include={"repo", "base_ref", "base_sha", "pull", "pull_sha"})
        return Job(name=self.job_name, type=self.job_type, **refs)


def load(overrides: Mapping[str, Any], *, origin: str = "the command line") -> Settings:
    """An override of None means that it was not given."""
    layers = {
        str(FILE): _from_file(),
        "Prow's variables": prow_environment.settings(),
        f"{_PREFIX}* variables": _from_variables(),
        origin: _given(overrides),
    }
    merged: dict[str, Any] = {}
    for name, value in (item for layer in layers.values() for item in layer.items()):
        # A table is overridden key by key.
        merged[name] = merged[name] | value if isinstance(value, dict) and isinstance(merged.get(name), dict) else value
    try:
        return Settings.model_validate(merged)
    except ValidationError as problem:
        origins = {name: source for source, layer in layers.items() for name in layer}
        found = [
            f"{message} (in {origins[str(location[0])]})" if location else message
            for location, message in problems.describe(problem, Settings)
        ]
        raise bad_input(found[0], found[1:], remedy="Correct it; docs/settings.md lists the settings.") from problem


def _given(overrides: Mapping[str, Any]) -> dict[str, Any]:
    pruned = {name: _given(value) or None if isinstance(value, dict) else value for name, value in overrides.items()}
    return {name: value for name, value in pruned.items() if value is not None}


def _from_file() -> dict[str, Any]:
    if not FILE.exists():
        return {}
    remedy = f"Correct {FILE}; docs/settings.md has an example."
    try:
        content = tomllib.loads(documents.read_text(FILE, documents.MAX_SPEC_BYTES))
    except (tomllib.TOMLDecodeError, RecursionError) as problem:
        raise bad_input(f"{FILE}: not valid TOML: {problem}", remedy=remedy) from problem
    except HarnessError as problem:
        raise bad_input(problem.failure.summary, remedy=remedy) from problem
    if content.pop("version", 1) != 1:
        raise bad_input(f"{FILE}: this release reads version 1 only", remedy=remedy)
    named = {name.replace("-", "_"): value for name, value in content.items()}
    return {name: [value] if _is_list(name) and isinstance(value, str) else value for name, value in named.items()}


def _from_variables() -> dict[str, Any]:
    found: dict[str, Any] = {}
    for variable, text in os.environ.items():
        name = variable.removeprefix(_PREFIX).lower()
        if not variable.startswith(_PREFIX) or name in _NOT_SETTINGS:
            continue
        if not text and not name.startswith("operator"):
            continue
        try:
            found[name] = (
                json.loads(text)
                if text.startswith(("[", "{")) and name != "operator_build"
                else text.split(",")
                if _is_list(name)
                else text
            )
        except ValueError as problem:
            raise bad_input(f"{variable} is not valid JSON: {problem}") from problem
    return found


def _is_list(name: str) -> bool:
    return name in Settings.model_fields and isinstance(Settings.model_fields[name].default, tuple)
