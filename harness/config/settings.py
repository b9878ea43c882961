"""Each setting is declared here once.

Its flag, its field in Airflow's form and its row in the docs follow from that.
"""

import functools
import re
from collections.abc import Mapping
from operator import attrgetter
from typing import TYPE_CHECKING, Annotated, Any, Literal, Self

from pydantic import AfterValidator, BaseModel, ConfigDict, create_model, model_validator

from harness.clusters.handle import GkeOptions
from harness.clusters.provider_table import LOCAL_PROVIDERS, PROVIDERS, ProviderInfo
from harness.config import fields, tools
from harness.config.fields import Group, setting
from harness.config.layers import Layers, combine, drop_unset, load_base_layers
from harness.config.step_table import STEPS
from harness.containers.recipes import ImageName, ImageRecipe
from harness.formats.prow import JobType, ProwJob
from harness.host import network
from harness.model.outcomes import DEPLOY_OPERATOR, PROVISION, WAIT_READY
from harness.operators import faults, sources
from harness.specs.schema.fields import Capability, Name, Seconds
from harness.specs.schema.site import Site

TESTS, CLUSTER, OPERATOR, IMAGES, RESULTS, CHANGE, RUN = Group
_TIMEOUTS: dict[str, Any] = {
    name.replace("-", "_"): (Seconds, step.timeout) for name, step in STEPS.items() if isinstance(step.timeout, int)
}
if TYPE_CHECKING:
    ClusterChoice = str
    StepTimeouts = BaseModel
else:
    ClusterChoice = Literal["auto", *PROVIDERS]
    StepTimeouts = create_model("StepTimeouts", __config__=ConfigDict(frozen=True, extra="forbid"), **_TIMEOUTS)
# Other providers ignore these, so that one harness.toml can serve them all. Any other provider's setting is refused.
_IGNORED_IF_UNUSED = ("gke.zones", "gke.gpu")
_MOST_EMBEDDED_NODES = 16


class Settings(BaseModel, frozen=True, extra="forbid", validate_default=True, coerce_numbers_to_str=True):
    specs: tuple[fields.SpecSource, ...] = setting(
        ("smoke",), TESTS, "Files, folders or bundled suites.", prominent=True
    )
    select: tuple[str, ...] = setting(
        (), TESTS, "Run only the tests of this name, which may hold * and ?.", "NAME", prominent=True
    )
    tag: tuple[str, ...] = setting((), TESTS, "Run only the tests that have one of these tags.", "TAG")
    exclude_tag: tuple[str, ...] = setting((), TESTS, "Leave out the tests that have this tag.", "TAG")
    var: fields.Variables = setting(
        {}, TESTS, "Set variables of the specs.", "NAME=VALUE", rerun=True, see="specs.md#variables"
    )
    kind: tuple[fields.AbsolutePath, ...] = setting(
        (), TESTS, "A file that describes a kind of job.", "FILE", rerun=True, param=False, see="kinds.md"
    )
    fit: bool = setting(
        False, TESTS, "Shrink each job to this cluster, and do without what it lacks.", "", rerun=True, see="fit.md"
    )
    scratch: tuple[fields.Text, ...] = setting(
        (),
        TESTS,
        "Under --fit, give the jobs an empty folder for this claim or volume, even if the cluster has it.",
        "NAME",
        rerun=True,
        see="fit.md#a-small-trial-on-the-real-cluster",
    )
    # These three are not params, since whoever triggers a run must not choose a worker's files, or what a job loads.
    env: fields.Environment = setting(
        {},
        TESTS,
        "Set a variable in each job's containers. NAME alone takes its value from this shell.",
        "NAME=VALUE",
        rerun=True,
        param=False,
        see="supplies.md#variables",
    )
    claim: fields.Claims = setting(
        {},
        TESTS,
        "Show a folder of this host to the jobs as this claim or volume.",
        "NAME=DIR[:rw]",
        rerun=True,
        param=False,
        see="supplies.md#folders",
    )
    hf_cache: bool = setting(
        False,
        TESTS,
        "Show the jobs the models in this host's Hugging Face cache, read-only.",
        "",
        rerun=True,
        param=False,
        see="supplies.md#hugging-faces-cache",
    )
    known_failures: dict[str, fields.KnownFailureEntry] = setting(
        {},
        TESTS,
        "Map names of tests, which may hold * and ?, to the `cause` and the `reason` of their failure.",
        rerun=True,
        see="specs.md#known-failures",
    )
    require: tuple[Capability, ...] = setting(
        (),
        TESTS,
        "If the cluster lacks this capability, such as gpu, fail the tests that need it instead of skipping them.",
        "CAPABILITY",
        rerun=True,
        see="specs.md#capabilities",
    )
    timeout: Seconds | None = setting(
        None,
        TESTS,
        "The seconds for each test.",
        "SECONDS",
        rerun=True,
        prominent=True,
        default_text="the spec's, or 300",
    )
    parallel: int = setting(
        8, TESTS, "The most tests at a time. Fewer run if their pods do not fit.", "N", param=False, ge=1, le=256
    )
    retries: int = setting(
        0,
        TESTS,
        "Run a failed test again up to this many times. A pass is then flaky.",
        "N",
        prominent=True,
        ge=0,
        le=20,
    )
    fail_on_flaky: bool = setting(False, TESTS, "Fail the build if a test is flaky.", "", see="reports.md#flaky-tests")
    repeat: int = setting(1, TESTS, "Run each test this many times, up to 1,000 runs in all.", "N", ge=1, le=1000)
    tool: tools.ToolName | None = setting(
        None, TESTS, "Run this tool's cases, such as explore's search, in place of the tests.", rerun=True
    )
    tool_options: dict[str, str | int | float | bool] = setting(
        {}, TESTS, "The values of that tool's own flags, by name.", rerun=True, see="races.md#searching-for-bugs"
    )
    rerun_failed: fields.Text | None = setting(
        None, TESTS, "Run only what did not pass in this build, given as its id or as last.", "BUILD", param=False
    )

    cluster: ClusterChoice = setting(
        "auto", CLUSTER, f"Where the tests run: auto, {', '.join(PROVIDERS)}.", "PROVIDER", prominent=True
    )
    kubeconfig: fields.AbsolutePath | None = setting(
        None, CLUSTER, "The kubeconfig of an existing cluster.", "PATH", default_text="kubectl's"
    )
    context: fields.Text | None = setting(
        None, CLUSTER, "The context of an existing cluster.", "NAME", default_text="kubectl's"
    )
    namespace: fields.Namespace | None = setting(
        None,
        CLUSTER,
        "Run every test in this namespace, of GKE or an existing cluster.",
        "NAME",
        see="clusters.md#existing",
    )
    allow_disruptive: bool = setting(False, CLUSTER, "Also run the tests that could disturb an existing cluster.", "")
    kind_node_image: fields.Text | None = setting(None, CLUSTER, "The image of kind's nodes.", "REF")
    kubernetes_version: fields.Version | None = setting(
        None, CLUSTER, "The version of Kubernetes, such as 1.31.", "VERSION", prominent=True
    )
    nodes: int | None = setting(
        None,
        CLUSTER,
        "How many nodes take pods, on the embedded cluster or kind.",
        "N",
        default_text="as many as the tests require, or 1 on kind",
        see="embedded.md#nodes",
        ge=1,
        le=32,
    )
    gpus: fields.Gpus = setting(
        "auto", CLUSTER, "The embedded cluster's GPUs: auto, none, share:N or fake:N.", "WHICH", see="embedded.md#gpus"
    )
    egress: bool = setting(False, CLUSTER, "Let the embedded cluster's pods out.", "", see="embedded.md#egress")
    mount: tuple[fields.Mount, ...] = setting(
        (),
        CLUSTER,
        "Show a folder of this host to the embedded cluster's hostPath volumes.",
        "DIR[:AT[:rw]]",
        see="embedded.md#host-folders",
    )
    gke: GkeOptions = setting(GkeOptions(), CLUSTER, "The options for GKE.", see="gke.md#settings")
    site: Site = setting(Site(), CLUSTER, "What this cluster needs of every job.", see="clusters.md#site-settings")
    reuse: bool = setting(False, CLUSTER, "Use a kept cluster, or make one and keep it.", "", param=False)
    keep: bool = setting(False, CLUSTER, "Leave the cluster running until it expires.", "", rerun=False, prominent=True)
    keep_hours: float = setting(
        8, CLUSTER, "The hours from its start until a kept cluster expires.", rerun=False, gt=0, le=24 * 90
    )

    operator: fields.OperatorLocation | None = setting(
        None,
        OPERATOR,
        "The operator: reference, none, kubeflow@REF, jobset@REF, mpi-operator@REF, volcano@REF, "
        "git+URL@REF#PATH, manifests, a kustomization or a chart.",
        "SOURCE",
        prominent=True,
        default_text="reference or the jobs' own, and none on an existing cluster",
        see="operators.md",
    )
    operator_image: fields.Text | None = setting(
        None, OPERATOR, "The operator's image. From git, it may hold {sha}.", "REF", prominent=True
    )
    operator_build: fields.Command | None = setting(
        None, OPERATOR, "A command that writes the operator's image archive or program to $OUTPUT.", "COMMAND"
    )
    operator_fault: Annotated[str, AfterValidator(faults.check_name)] | None = setting(
        None, OPERATOR, "Seed this bug, from `tfjob-harness faults`, in the reference operator.", "NAME"
    )
    operator_values: tuple[fields.AbsolutePath, ...] = setting((), OPERATOR, "Values for a Helm chart.", "FILE")
    operator_namespace: fields.Namespace = setting(
        "default", OPERATOR, "The namespace for a chart, and for objects that name none.", "NAME"
    )
    operator_save: fields.PodFolder | None = setting(
        None,
        OPERATOR,
        "Stop the operator after the tests, and save this folder of its container, such as Go's coverage.",
        "PATH",
        see="operators.md#coverage-and-profiles",
    )
    upgrade_from: fields.OperatorLocation | None = setting(
        None,
        OPERATOR,
        "First install this earlier release, and apply the operator over it. The suite upgrade needs this.",
        "SOURCE",
        see="upgrades.md",
    )
    upgrade_from_image: fields.Text | None = setting(None, OPERATOR, "The earlier release's image.", "REF")
    upgrade_from_build: fields.Command | None = setting(
        None, OPERATOR, "A command that writes the earlier release's image archive or program to $OUTPUT.", "COMMAND"
    )
    addon: tuple[fields.AddonLocation, ...] = setting(
        (),
        OPERATOR,
        "Install this before the operator: kueue, volcano, or [NAME=]SOURCE with any source that --operator takes.",
        "ADDON",
        see="operators.md#add-ons",
    )
    ready_timeout: Seconds | None = setting(
        None,
        OPERATOR,
        "The seconds for the operator to become ready.",
        "SECONDS",
        default_text="600, or 300 on the embedded cluster",
    )

    images: dict[str, str] = setting({}, IMAGES, "Map images that manifests name to their replacements.")
    # It is not a param, since whoever triggers a run must not choose which of a worker's files go into an image.
    build: dict[ImageName, ImageRecipe] = setting(
        {}, IMAGES, "Your own images, which specs name as build:NAME.", param=False, see="images.md"
    )
    load_image: tuple[fields.AbsolutePath, ...] = setting((), IMAGES, "Image archives for the nodes.", "ARCHIVE")
    image_loading: bool = setting(True, IMAGES, "Put images on the nodes directly, if the cluster allows it.")
    image_registry: str | None = setting(
        None,
        IMAGES,
        "The registry that has the built-in images.",
        see="clusters.md#clusters-that-cannot-load-images",
        pattern=r"^[\w.:-]+(/[\w.-]+)*$",
    )
    image_builder: Literal["auto", "native", "docker"] = setting(
        "auto", IMAGES, "What builds the built-in images: native, docker, or auto, which is native on Linux."
    )
    docker_base_image: str = setting("python:3.12-slim", IMAGES, "Docker's base image. It needs Python 3.12 and pip.")
    offline: bool = setting(
        False,
        IMAGES,
        "Reach only loopback, and the conda, pip and distribution sources of the packages that the harness installs.",
        "",
        see="clusters.md#offline",
    )

    # A rerun does not repeat `results`, because it is no news for a dashboard.
    results: fields.ResultsLocation = setting("results", RESULTS, "Where builds go.", "DIR|gs://BUCKET[/PREFIX]")
    job_name: Name = setting("tfjob-e2e", RESULTS, "The Prow job's name on dashboards.", "NAME")
    baseline: fields.BaselineLocation | None = setting(
        None,
        RESULTS,
        "Compare metrics with this job's builds, or with those before this build. Finding none is a failure.",
        "RESULTS/logs/JOB[/BUILD]",
        rerun=True,
        param=False,
        default_text="the job's own",
    )
    against: fields.Text | None = setting(
        None,
        RESULTS,
        "First run the working folder as it was at this commit, and compare with that in place of earlier builds.",
        "GIT-REF",
        rerun=True,
        param=False,
        see="pull-requests.md",
    )

    job_type: JobType = setting("periodic", CHANGE, "The Prow job's type: periodic, postsubmit, presubmit or batch.")
    repo: str | None = setting(
        None, CHANGE, "The repository, as ORG/NAME. A presubmit needs it.", pattern=r"^\w[\w.-]*(/[\w.-]+)+$"
    )
    base_ref: str | None = setting(None, CHANGE, "The branch that is tested, or that a pull request would merge into.")
    base_sha: str | None = setting(None, CHANGE, "The commit of that branch.")
    pull: int | None = setting(None, CHANGE, "The pull request's number. A presubmit needs it.", ge=1)
    pull_sha: str | None = setting(None, CHANGE, "The pull request's commit.")

    step_timeouts: StepTimeouts = setting(
        StepTimeouts(), RUN, "The seconds for each step. On GKE, `provision` has its time for each zone.", rerun=True
    )
    lease_seconds: Seconds = setting(
        600, RUN, "How long a silent build counts as alive. Under Airflow, it must exceed any task's wait in the queue."
    )
    verbose: bool = setting(False, RUN, "Also print commands, API requests and tracebacks.", "")

    @model_validator(mode="after")
    def _check_presubmit(self) -> Self:
        if self.job_type == "presubmit" and not (self.repo and self.pull):
            raise ValueError("a presubmit job needs the settings repo (ORG/NAME) and pull")
        return self

    @model_validator(mode="after")
    def _check_tool(self) -> Self:
        if self.tool:
            model = tools.import_part(self.tool, "options").Options
            options = combine(model, {f"the options of {self.tool}": self.tool_options})
            # A flag's text gets its type, so that it equals the same value in harness.toml.
            self.tool_options.update(options.model_dump(mode="json", exclude_unset=True))
        return self

    @model_validator(mode="after")
    def _check_cluster(self) -> Self:
        options = {flag.setting: flag.option for flag in fields.list_flags(Settings)}
        if not self.possible_providers:
            names = self._list_provider_settings()
            refused = [name for name in names if name not in self.provider_info.settings]
            # With auto, the setting that no local provider takes is the one to name.
            name = max(refused, key=lambda name: not any(name in PROVIDERS[each].settings for each in LOCAL_PROVIDERS))
            takers = " or ".join(provider for provider, info in PROVIDERS.items() if name in info.settings)
            raise ValueError(f"{options.get(name, name)} is only for --cluster {takers}")
        provider = self.possible_providers[0]
        for name in PROVIDERS[provider].required_settings:
            if not attrgetter(name)(self):
                raise ValueError(f"--cluster {provider} needs {options.get(name, name)}")
        if version := self.kubernetes_version:
            if self.kind_node_image:
                raise ValueError("give --kubernetes-version or --kind-node-image, not both")
            lacking = self.explain_missing_version()
            if lacking and PROVIDERS[provider].versions:
                raise ValueError(lacking)
            if PROVIDERS[provider].needs_full_version and not re.fullmatch(r"\d+\.\d+\.\d+", version):
                wanted = f"{provider} needs a full --kubernetes-version, such as 1.34.3"
                raise ValueError(f"{lacking}; {wanted}" if lacking else wanted)
        if provider == "embedded" and (self.nodes or 1) > _MOST_EMBEDDED_NODES:
            raise ValueError(f"the embedded cluster has at most {_MOST_EMBEDDED_NODES} nodes")
        if self.gke.gpu and self.cluster == "auto":
            raise ValueError("a GPU pool needs --cluster gke")
        if self.gke.cluster and (self.kubeconfig or self.context):
            raise ValueError("--gke-cluster is for --cluster existing, in place of a kubeconfig")
        return self

    @model_validator(mode="after")
    def _check_operator(self) -> Self:
        source, image, command = self.operator_source, self.operator_image, self.operator_build
        if (image or command or self.operator_values) and source == sources.NONE:
            raise ValueError("an image, a build command or values need an --operator to install")
        if self.operator_save and source == sources.NONE:
            raise ValueError("--operator-save needs an --operator to install, since it adds a volume to it")
        if self.operator_fault and source != sources.REFERENCE:
            raise ValueError("--operator-fault is only for --operator reference")
        sources.check_code("--operator", source, image, command)
        return self

    @model_validator(mode="after")
    def _check_upgrade(self) -> Self:
        source, image, command = self.upgrade_from, self.upgrade_from_image, self.upgrade_from_build
        if not source:
            if image or command:
                raise ValueError("--upgrade-from-image and --upgrade-from-build need --upgrade-from")
            return self
        if sources.NONE in (source, self.operator_source):
            raise ValueError("an upgrade installs both releases, so --upgrade-from and --operator must each name one")
        sources.check_code("--upgrade-from", source, image, command)
        return self

    def for_earlier_release(self) -> Self:
        """Return the settings whose operator is the release to upgrade from."""
        own = {
            "operator": self.upgrade_from,
            "operator_image": self.upgrade_from_image,
            "operator_build": self.upgrade_from_build,
        }
        return self.model_copy(update=own | {"operator_fault": None, "operator_save": None})

    @property
    def builds_operator(self) -> bool:
        return bool(self.operator_build or self.upgrade_from_build)

    def _list_provider_settings(self) -> list[str]:
        """Return the settings that are set, and that only some providers take."""
        names = dict.fromkeys(name for info in PROVIDERS.values() for name in info.settings)
        # Other clusters have the GPUs that they have, so only fake and shared ones are the embedded cluster's alone.
        ignored = set(_IGNORED_IF_UNUSED)
        if not self.gpus.startswith(("fake", "share")):
            ignored.add("gpus")
        return [name for name in names if name not in ignored and attrgetter(name)(self)]

    def explain_missing_version(self) -> str | None:
        """Say which versions there are, if the provider that comes first has only some, and not the one asked for."""
        name = self.cluster if self.cluster in PROVIDERS else LOCAL_PROVIDERS[0]
        if not (versions := PROVIDERS[name].versions) or PROVIDERS[name].find_version(self.kubernetes_version):
            return None
        return f"the {name} cluster has no Kubernetes {self.kubernetes_version}, only {', '.join(versions)}"

    @property
    def possible_providers(self) -> tuple[str, ...]:
        """Return the providers that `cluster` allows and that take every setting that is set."""
        allowed = LOCAL_PROVIDERS if self.cluster == "auto" else (self.cluster,)
        given = set(self._list_provider_settings())
        taking = tuple(name for name in allowed if given.issubset(PROVIDERS[name].settings))
        return taking[1:] if taking[1:] and self.explain_missing_version() else taking

    @property
    def provider_info(self) -> ProviderInfo:
        """Return the row of the provider that `cluster` names. For auto, this is the first local provider's."""
        return PROVIDERS.get(self.cluster, PROVIDERS[LOCAL_PROVIDERS[0]])

    def settle_defaults(self, provider: ProviderInfo) -> Self:
        """Return the settings with the defaults that depend on the provider, which `auto` leaves open."""
        return self.model_copy(update={"ready_timeout": self.ready_timeout or provider.ready_seconds})

    @property
    def step_seconds(self) -> dict[str, float]:
        limits = {name.replace("_", "-"): seconds for name, seconds in self.step_timeouts}
        settled = self.settle_defaults(self.provider_info)
        limits |= {
            name: getattr(settled, step.timeout) for name, step in STEPS.items() if isinstance(step.timeout, str)
        }
        # That step also waits until each add-on is ready.
        limits[DEPLOY_OPERATOR.name] += len(self.addon) * limits[WAIT_READY.name]
        if self.upgrade_from:
            # It may wait for each of the two releases too.
            limits[DEPLOY_OPERATOR.name] += 2 * limits[WAIT_READY.name]
        if "gke.zones" in self.provider_info.settings:
            # Each zone can take most of that time to report a stock-out.
            limits[PROVISION.name] *= len(self.gke.zones)
        return limits

    @property
    def required(self) -> set[str]:
        # Whoever pays for a GPU pool does not want its test skipped.
        if self.gke.gpu and "gke.gpu" in self.provider_info.settings:
            return {*self.require, "gpu"}
        return set(self.require)

    @property
    def operator_source(self) -> str:
        # Nothing is installed in someone's own cluster unless they ask for it.
        return self.operator or (sources.REFERENCE if self.provider_info.exclusive else sources.NONE)

    def find_bisect_obstacle(self) -> str | None:
        """Return what a bisect needs that these settings lack, if anything."""
        if not sources.parse_git_source(self.operator_source):
            return "needs an operator from git, such as --operator 'git+.#config/default'"
        if not (self.operator_build or self.operator_image == sources.AS_PINNED or "sha}" in str(self.operator_image)):
            return "needs --operator-build, or an --operator-image with {sha}, so that each commit runs its own code"
        if self.provider_info.exclusive and not self.provider_info.local:
            return f"keeps one cluster for all of its trials, which --cluster {self.cluster} cannot do"
        return None

    @property
    def job(self) -> ProwJob:
        refs = self.model_dump(include={"repo", "base_ref", "base_sha", "pull", "pull_sha"})
        return ProwJob(name=self.job_name, type=self.job_type, **refs)


@functools.cache
def get_field_schemas() -> dict[str, dict[str, Any]]:
    """Return each setting's JSON Schema, without the choice of null and with a table's own definition in place."""
    whole = Settings.model_json_schema()
    firsts = {name: schema.get("anyOf", [schema])[0] for name, schema in whole["properties"].items()}
    return {
        name: whole["$defs"].get(schema.get("$ref", "").rpartition("/")[2], schema) for name, schema in firsts.items()
    }


def load(overrides: Mapping[str, Any], *, origin: str = "the command line", base: Layers | None = None) -> Settings:
    """Return the settings with these overrides over `base`, or over the usual layers. None means "not given".

    They are those of this process's command, so `offline` holds from here on.
    """
    if base is None:
        base = load_base_layers(Settings)
    chosen = combine(Settings, base | {origin: drop_unset(overrides)})
    network.set_offline(chosen.offline)
    return chosen
