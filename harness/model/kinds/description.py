"""These models define what the description of a kind of job may say. docs/kinds.md explains each field."""

import re
from typing import Annotated, Any, Literal, Self

from pydantic import AfterValidator, BaseModel, BeforeValidator, Field, model_validator

from harness.model.causes import CAUSES
from harness.model.kinds import predicates

# A description is a document with this `kind`.
DOCUMENT_KIND = "JobKind"
# Specs use these names for the conditions of every kind.
Condition = Literal["Created", "Running", "Restarting", "Succeeded", "Failed", "Suspended"]
Invariant = Literal[
    "one-pod-for-each-replica",
    "pods-and-services-have-an-owner",
    "an-outcome-is-final",
    "conditions-agree",
    "a-job-that-may-not-run-gets-no-pods",
    "only-its-ttl-deletes-a-job",
    "a-replica-that-has-ended-stays-ended",
    "nothing-is-made-after-the-end",
    "a-success-has-a-cause",
    "a-failure-has-a-cause",
    "a-finished-job-has-one-outcome-and-its-time",
    "only-resuming-moves-the-start-time",
    "nothing-is-created-twice",
    "nothing-is-made-in-a-loop",
    "only-the-jobs-replicas-are-made",
    "other-objects-are-left-alone",
    "touching-a-job-changes-nothing",
    "the-operator-comes-to-rest",
    "timers-fire",
    "a-job-ends-when-its-pods-decide",
    "the-backoff-limit-is-kept",
    "a-healthy-pod-is-left-alone",
    "a-job-says-what-it-is",
    "a-running-job-has-its-replicas",
    "a-suspended-job-has-nothing",
    "a-finished-job-keeps-what-its-policy-says",
]


def _require(pattern: str, advice: str) -> AfterValidator:
    def check(text: str) -> str:
        if not re.fullmatch(pattern, text):
            raise ValueError(f"should be {advice}")
        return text

    return AfterValidator(check)


def _make_list(given: object) -> object:
    return given if isinstance(given, list | tuple) else [given]


def _list_predicates(given: object) -> object:
    if isinstance(given, bool):
        return [predicates.ALWAYS] if given else []
    return _make_list(given)


def _check_predicate(text: str) -> str:
    predicates.parse(text)
    return text


def _check_refusal(pair: tuple[str, str]) -> tuple[str, str]:
    try:
        re.compile(pair[0])
    except re.error as problem:
        raise ValueError(f"should start with a regular expression: {problem}") from None
    if pair[1] not in CAUSES:
        raise ValueError("should end with one of the causes in docs/causes.md")
    return pair


_KEYS = r"[\w-]+(\.[\w-]+)*"
_Path = Annotated[str, _require(_KEYS, "keys joined by dots, such as template.spec")]
_SpecPath = Annotated[str, _require(rf"spec(\.{_KEYS})?", "keys joined by dots, starting with spec")]
_StatusPath = Annotated[str, _require(rf"status\.{_KEYS}", "keys joined by dots, starting with status")]
_VariedPath = Annotated[
    str, _require(rf"(spec|role|runtime)(\.{_KEYS})?", "a path that starts with spec, role or runtime")
]
_JobOrRolePath = Annotated[str, _require(rf"(spec|role)(\.{_KEYS})?", "a path that starts with spec or role")]
_NamePattern = Annotated[
    str, _require(r"([\w.-]|\{(job|role|group|index)\})+", "a name, which may hold {job}, {role}, {group} and {index}")
]
_Words = Annotated[tuple[str, ...], BeforeValidator(_make_list)]
_Paths = Annotated[tuple[_Path, ...], BeforeValidator(_make_list)]
_When = Annotated[tuple[Annotated[str, AfterValidator(_check_predicate)], ...], BeforeValidator(_list_predicates)]
_Count = Annotated[int, Field(ge=0, le=1000)]


class DescriptionPart(BaseModel, frozen=True, extra="forbid", defer_build=True):
    """Only the whole description is compiled, which keeps the start of every command quick."""


class Described(DescriptionPart, frozen=True):
    api_version: Annotated[str, _require(r"[a-z0-9.-]+/[a-z0-9]+", "GROUP/VERSION, such as ray.io/v1")] = Field(
        alias="apiVersion"
    )
    kind: Annotated[str, _require(r"(?!(Test|Include|JobKind)$)[A-Z][A-Za-z0-9]*", "a job's kind, such as RayJob")]
    plural: Annotated[str, _require(r"[a-z][a-z0-9]*", "in lower case, as `kubectl api-resources` lists it")] = ""
    short_names: _Words = ()
    # The user names the CRD's file, and reading the description puts its schema here, as kube/schemas.py has them.
    crd: dict[str, Any] | str = ""


class RolesSection(DescriptionPart, frozen=True):
    at: _SpecPath
    only: Annotated[str, _require(r"[a-z][a-z0-9-]*", "a name in lower case, such as worker")] = ""
    name: _Path = ""
    others: dict[str, _SpecPath] = {}
    template: _Path | None = "template"
    replicas: Annotated[_Paths, Field(min_length=1)] = ("replicas",)
    groups: _Path = ""
    default_replicas: dict[str, _Count] = {}
    defaults: dict[str, Any] = {}
    names: _Words = ()
    required: _Words = ()
    main_container: str | None = None
    scales_if: _When = ()

    @model_validator(mode="after")
    def _check_shape(self) -> Self:
        if self.only and self.name:
            raise ValueError("give `only` for a job with one role, or `name` for a list of roles, and not both")
        return self


class PodsSection(DescriptionPart, frozen=True):
    job_label: str = ""
    role_label: str = ""
    group_label: str = ""
    index_label: str = ""
    index_in_name: bool = False
    needs_index: bool = False
    unindexed_if: _When = ()
    start_in_stages_if: _When = ()
    restart_together_if: _When = ()
    train_together: bool = False
    have_services: bool = False
    longest_name: _NamePattern = ""


class StatusSection(DescriptionPart, frozen=True):
    states: dict[Condition, _Words]
    phase: _StatusPath = ""
    counts: _StatusPath = ""
    has_completion_time: bool = False

    @model_validator(mode="after")
    def _check_ends(self) -> Self:
        if not (self.states.get("Succeeded") and self.states.get("Failed")):
            raise ValueError("`states` needs Succeeded and Failed, as in {Succeeded: Complete, Failed: Failed}")
        words = [word for each in self.states.values() for word in each]
        if twice := next((word for word in words if words.count(word) > 1), None):
            raise ValueError(f"`states` has {twice} twice; give each of the kind's words one meaning")
        return self


class SuccessSection(DescriptionPart, frozen=True):
    leaders: _Words = ()
    leads_if: _When = ()
    otherwise: _Words = ()
    first_is_enough_if: _When = ()
    any_is_enough_if: _When = ()
    unknown_if: _When = ()


class FailureSection(DescriptionPart, frozen=True):
    final_if: _When = ()
    otherwise_retried: bool = False


class PolicySection(DescriptionPart, frozen=True):
    suspend: _SpecPath = ""
    deadline: _SpecPath = ""
    ttl: _SpecPath = ""
    backoff_limit: _SpecPath = ""
    clean_up: _SpecPath = ""
    clean_up_spares: _Words = ()
    removes_pods_if: _When = ()
    managed_by: _SpecPath = ""
    own_manager: str = ""


class InjectedImage(DescriptionPart, frozen=True):
    """The operator adds a container of this image to the job's pods."""

    name: str
    # This flag replaces it, in an operator that has one of `operators` in the name of its workload, container or image.
    flag: str
    operators: _Words
    # This image does the same work, where the real one cannot be had.
    substitute: str
    when: _When = (predicates.ALWAYS,)


class PeerWait(DescriptionPart, frozen=True):
    """The operator adds an init container, which holds a pod until the name of another replica resolves."""

    container: str
    peer: str
    # It prints this after each try that fails, and then sleeps for `interval` seconds.
    says: str
    interval: float


class OperatorSection(DescriptionPart, frozen=True):
    # The operator may create these, which tells it from others that write a job's status, such as a queue.
    creates: Annotated[str, _require(r"[a-z0-9]+(\.[a-z0-9.-]+)?", "PLURAL.GROUP, such as jobs.batch")] = "pods"
    child_name: _NamePattern = ""
    lag: Annotated[float, Field(ge=0, le=60)] = 0
    smallest_spec: dict[str, Any] | None = None
    # It makes a job of these kinds under the same name, so their webhooks must answer too.
    builds_on: _Words = ()
    is_known_to_kueue: bool = False
    event_reasons: _Words = ()
    rejection_reasons: _Words = ()
    refusal_causes: tuple[Annotated[tuple[str, str], AfterValidator(_check_refusal)], ...] = ()
    generated_variables: _Words = ()
    injected_images: tuple[InjectedImage, ...] = ()
    peer_wait: PeerWait | None = None
    # This is installed if a run names no operator. It is a source that --operator takes.
    release: str = ""
    # Its repository has its kustomization here, and these others beside it that jobs need.
    manifests_folder: str = ""
    sibling_manifests: _Words = ()
    # It comes with other controllers, whose workloads have these words in their names.
    bundled_controllers: _Words = ()


class FitFields(DescriptionPart, frozen=True):
    """Fitting changes these fields. Each path starts at the job or, with `runtime`, at its runtime."""

    # These say how many processes each pod starts. The first that is written wins.
    processes: _Paths = ()
    # Where none of those is written, the launcher counts the machine's GPUs or CPUs, unless this is set.
    automatic_processes: _Path = ""
    # The numbers under these keys are written as text.
    text_keys: _Words = ()
    # These bound the number of pods that hold ranks.
    bounds: _Paths = ()
    # These say how many pods must start together.
    gang: _Paths = ()
    # These speak to a site's queue, scheduler or autoscaler.
    queueing: _Paths = ()
    # A container has its requests and limits under one of these keys.
    resources: _Words = ("resources",)
    # The pods of these roles hold no rank.
    supporting_roles: tuple[Annotated[str, AfterValidator(str.lower)], ...] = ()
    # These counts in a role may not be above its number of pods.
    role_bounds: _Paths = ()
    # These follow from the job's size, so they go when that changes.
    dropped_on_resize: _Paths = ()


class Mistake(DescriptionPart, frozen=True):
    when: _When
    at: _JobOrRolePath
    say: str


class Variation(DescriptionPart, frozen=True):
    values: Annotated[tuple[Any, ...], Field(min_length=1)]
    odds: Annotated[float, Field(gt=0, le=1)] = 0.25

    @model_validator(mode="before")
    @classmethod
    def _read_bare_values(cls, given: object) -> object:
        return {"values": given} if isinstance(given, list) else given


class Description(DescriptionPart, frozen=True):
    kind: Literal["JobKind"]
    describes: Described
    roles: RolesSection
    pods: PodsSection
    status: StatusSection
    success: SuccessSection = SuccessSection.model_construct()
    failure: FailureSection = FailureSection.model_construct()
    policy: PolicySection = PolicySection.model_construct()
    operator: OperatorSection = OperatorSection.model_construct()
    fit: FitFields = FitFields.model_construct()
    skip_invariants: tuple[Invariant, ...] = ()
    vary: dict[_VariedPath, Variation] = {}
    # The operator takes only these values of these fields, though its CRD allows any.
    choices: dict[_JobOrRolePath, _Words] = {}
    mistakes: tuple[Mistake, ...] = ()
    # The bundled programs print this name and a version, which goes into the build's metadata.
    framework: Annotated[str, _require(r"\w+", "one word")] = ""
    # This names the Python that says what the rest cannot.
    module: Literal["training-operator", "tfjob", "pytorchjob", "trainjob", "job"] | None = None
