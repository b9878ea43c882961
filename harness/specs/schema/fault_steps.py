"""These models define the steps that inject API faults, play the kubelet, and flood the operator with jobs."""

import re
from typing import Annotated, Literal, Self

from pydantic import AfterValidator, Field, model_validator

from harness.specs.schema.fields import Seconds, SpecModel, get_only_field, refuse_misplaced, require_match

WATCH_FAULTS = ("hold", "release", "expire")
WRITE_FAULTS = ("fail", "delay", "lose_answer", "kill_after")
# This stands for the resource of the test's own kind of job.
JOB = "job"
ALL = "all"

_RESOURCE = r"(job|[a-z]+s)"
_WRITE_ADVICE = "should be create, update or delete, and a resource, as in `delete pods` or `update job/status`"
_PODS_ADVICE = f"should be a replica, a role or {ALL}"

_Watch = Annotated[str, require_match(_RESOURCE, "should be job, or a resource in the plural, such as pods")]
_Write = Annotated[str, require_match(rf"(create|update|delete) {_RESOURCE}(/[a-z]+)?", _WRITE_ADVICE)]
_Pods = Annotated[str, require_match(r"[A-Za-z][\w-]*", _PODS_ADVICE), AfterValidator(str.lower)]


class ApiFault(SpecModel, frozen=True):
    hold: _Watch | None = Field(default=None, description="Keep the events of this watch from the operator.")
    release: _Watch | None = Field(default=None, description="Let a held watch catch up.")
    expire: _Watch | None = Field(default=None, description="End this watch with 410, and drop what was held.")
    fail: _Write | None = Field(default=None, description="Answer this write with `code`, and do not carry it out.")
    delay: _Write | None = Field(default=None, description="Carry this write out only after `seconds`.")
    lose_answer: _Write | None = Field(default=None, description="Carry this write out, and break the connection.")
    kill_after: _Write | None = Field(default=None, description="Kill the operator before it hears the answer.")
    nth: int = Field(1, ge=1, le=1000, description="Inject it into this matching write, counted from now.")
    containing: str | None = Field(None, min_length=1, max_length=200, description="Its body has this text.")
    code: Literal[403, 409, 429, 500, 503, 504] = 500
    seconds: Seconds | None = None

    @model_validator(mode="after")
    def _check_kind(self) -> Self:
        options = {"nth": WRITE_FAULTS, "containing": WRITE_FAULTS, "code": ("fail",), "seconds": ("delay",)}
        refuse_misplaced(self, self.kind, options)
        if self.delay and not self.seconds:
            raise ValueError("delay needs `seconds`")
        if self.code == 409 and self.target.startswith("create"):
            raise ValueError("no real server says 409 to the creation of an object that does not exist")
        return self

    @property
    def kind(self) -> str:
        return get_only_field(self, (*WATCH_FAULTS, *WRITE_FAULTS))

    @property
    def target(self) -> str:
        return str(getattr(self, self.kind))

    @property
    def reaches_other_tests(self) -> bool:
        """Faults in writes stay within the test's namespace, but all tests share the operator and its watches."""
        return self.kind in (*WATCH_FAULTS, "kill_after")


class Play(SpecModel, frozen=True):
    start: _Pods | None = Field(default=None, description="These pending pods begin to run.")
    exit: _Pods | None = Field(default=None, description="These pods' containers exit with `code`.")
    fail_init: _Pods | None = Field(default=None, description="These pods' first init container exits with `code`.")
    evict: _Pods | None = Field(default=None, description="These pods fail, as on a node that is short of memory.")
    lose: _Pods | None = Field(default=None, description="These running pods' phase is Unknown until `start`.")
    linger: _Pods | None = Field(default=None, description="Once deleted, these pods stay until `stop` or the end.")
    terminate: _Pods | None = Field(default=None, description="These terminating pods exit with `code`, and stay.")
    stop: _Pods | None = Field(default=None, description="These lingering pods go.")
    code: int = Field(0, ge=0, le=255)

    @model_validator(mode="after")
    def _check_verb(self) -> Self:
        refuse_misplaced(self, self.verb, {"code": ("exit", "fail_init", "terminate")})
        if self.fail_init and not self.code:
            raise ValueError("fail_init needs a `code` other than 0")
        return self

    @property
    def verb(self) -> str:
        return get_only_field(self, ("start", "exit", "fail_init", "evict", "lose", "linger", "terminate", "stop"))

    @property
    def target(self) -> str:
        return str(getattr(self, self.verb))

    @property
    def replica(self) -> str | None:
        """Return the replica that it names. For a role, that is the role's first."""
        if self.target == ALL:
            return None
        return self.target if re.search(r"-\d+$", self.target) else f"{self.target}-0"


class Flood(SpecModel, frozen=True):
    jobs: int = Field(ge=1, le=2000, description="Submit this many copies of the job, and play each to its end.")
    scale: dict[str, Annotated[int, Field(ge=1)]] = Field(default_factory=dict, description="The copies' replicas.")
