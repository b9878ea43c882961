"""This module has the types of the settings' values, and the declaration that flags, form and docs are made from."""

import os
import re
from collections.abc import Iterator
from enum import StrEnum
from pathlib import Path, PurePosixPath
from typing import Annotated, Any, NamedTuple

from pydantic import AfterValidator, BaseModel, BeforeValidator, Field, ValidatorFunctionWrapHandler, WrapValidator

from harness.model.causes import CAUSES
from harness.model.redaction import redact_shapes
from harness.operators import addons, sources
from harness.specs import loading
from harness.specs.problems import suggest
from harness.stores.store import is_bucket

# A mount may not be in the first of these, nor hide the second.
_NODE_FOLDERS = ("/dev", "/proc", "/sys", "/run", "/var/run", "/var/log", "/var/lib/containerd", "/var/lib/kubelet")
_HOST_FOLDERS = (*_NODE_FOLDERS, "/bin", "/etc", "/lib", "/lib64", "/sbin", "/tmp", "/usr/bin", "/usr/lib", "/usr/sbin")


def _check_not_empty(text: str) -> str:
    if not text.strip():
        raise ValueError("is empty; if it came from a shell variable, that is not set")
    return text


# An empty value would otherwise fall back on a default, and the wrong thing would be tested.
Text = Annotated[str, AfterValidator(_check_not_empty)]


def _make_absolute(path: str | Path) -> Path:
    # Steps may run in other processes, with other working directories.
    return Path(os.path.expanduser(path)).absolute()  # noqa: PTH111 (leaves an unknown ~user alone)


AbsolutePath = Annotated[Path, AfterValidator(_make_absolute)]


def _normalise_results(location: str) -> str:
    if is_bucket(location):
        if not re.fullmatch(r"gs://[a-z0-9][a-z0-9._-]*(/[\w.=+-]+)*/?", location) or ".." in location.split("/"):
            raise ValueError("should look like gs://BUCKET or gs://BUCKET/PREFIX")
        return location.rstrip("/")
    if not location or re.match(r"\w+:/", location):
        raise ValueError("should be a folder or a gs:// address")
    return str(_make_absolute(location))


def _normalise_spec_source(source: str) -> str:
    if loading.names_suite(source) or not os.path.lexists(_make_absolute(source)):
        return source
    return str(_make_absolute(source))


def _check_has_no_secret(text: str) -> str:
    if redact_shapes(text) != text:
        raise ValueError("should hold no token or key, as it is stored with the results; refer to a $VARIABLE")
    return text


def _normalise_version(text: str) -> str:
    if not re.fullmatch(r"v?\d+\.\d+(\.\d+(-gke\.\d+)?)?", text):
        raise ValueError("should be a version, such as 1.34.3")
    return text.removeprefix("v")


def _parse_assignments(given: object) -> object:
    if not isinstance(given, list):
        return given
    # A table of an earlier layer comes before the flags that add to it.
    table, *items = given if given and isinstance(given[0], dict) else [{}, *given]
    if not all("=" in str(item) for item in items):
        raise ValueError("should look like NAME=VALUE")
    return table | dict(str(item).split("=", 1) for item in items)


def _parse_environment(given: object) -> object:
    if isinstance(given, list):
        given = [_read_from_shell(item) if isinstance(item, str) and "=" not in item else item for item in given]
    if not isinstance(table := _parse_assignments(given), dict):
        return table
    if not all(re.fullmatch(r"[A-Za-z_][\w.-]*", name, re.ASCII) for name in table):
        raise ValueError("should look like NAME=VALUE, with a NAME of letters, digits and underscores")
    return {name: str(value).lower() if isinstance(value, bool) else value for name, value in table.items()}


def _read_from_shell(name: str) -> str:
    if name not in os.environ:
        raise ValueError("names a variable that this shell has not exported; export it, or give NAME=VALUE")
    return f"{name}={os.environ[name]}"


def _normalise_claims(claims: dict[str, str]) -> dict[str, str]:
    normalised = {}
    for name, text in claims.items():
        folder = re.sub(r":r[ow]$", "", text)
        if not (re.fullmatch(r"[a-z0-9][a-z0-9.-]*", name) and folder and folder.isprintable()):
            raise ValueError("should look like NAME=DIR or NAME=DIR:rw, where NAME is a claim of the job")
        normalised[name] = os.path.normpath(_make_absolute(folder)) + (":rw" if text.endswith(":rw") else "")
    return normalised


def _check_pod_folder(text: str) -> str:
    path = PurePosixPath(text)
    if not path.is_absolute() or not path.name or ".." in path.parts or ":" in text:
        raise ValueError("should be the whole path of a folder in the operator's container, such as /coverage")
    return str(path)


def parse_mount(text: str) -> tuple[str, str, bool]:
    """Return the host's folder, its path on the nodes, and whether it may be written."""
    source, target, mode, *rest = *text.split(":"), "", ""
    if not source or mode not in ("", "ro", "rw") or any(rest) or not text.isprintable():
        raise ValueError("should look like DIR, DIR:AT or DIR:AT:rw")
    source = os.path.normpath(_make_absolute(source))
    at = PurePosixPath("/", os.path.normpath(target or source).lstrip("/"))
    if target and not target.startswith("/"):
        raise ValueError(f"should have an absolute path for AT, such as {source}:/data")
    if any(map(at.is_relative_to, _NODE_FOLDERS)) or any(
        PurePosixPath(own).is_relative_to(at) for own in _HOST_FOLDERS
    ):
        raise ValueError(f"cannot be at {at}, which the nodes need; give it another path, as in {source}:/data")
    return source, str(at), mode == "rw"


def _normalise_mount(text: str) -> str:
    source, target, is_writable = parse_mount(text)
    return f"{source}:{target}:rw" if is_writable else f"{source}:{target}"


def _check_gpus(text: str) -> str:
    if not re.fullmatch(r"auto|none|fake:[1-9][0-9]{0,2}|share:([2-9]|[1-9][0-9])", text):
        raise ValueError("should be auto, none, share:N with N from 2 to 99, or fake:N, with N from 1 to 999")
    return text


Mount = Annotated[str, AfterValidator(_normalise_mount)]
Gpus = Annotated[str, AfterValidator(_check_gpus)]
PodFolder = Annotated[str, AfterValidator(_check_pod_folder)]
Namespace = Annotated[str, Field(pattern=r"^[a-z0-9]([a-z0-9-]{0,61}[a-z0-9])?$")]
SpecSource = Annotated[Text, AfterValidator(_normalise_spec_source)]
Variables = Annotated[dict[str, str | int | float | bool], BeforeValidator(_parse_assignments)]
Environment = Annotated[dict[str, str], BeforeValidator(_parse_environment)]
Claims = Annotated[dict[str, str], BeforeValidator(_parse_assignments), AfterValidator(_normalise_claims)]
Version = Annotated[str, AfterValidator(_normalise_version)]
OperatorLocation = Annotated[Text, AfterValidator(sources.normalise), AfterValidator(_check_has_no_secret)]
AddonLocation = Annotated[Text, AfterValidator(addons.normalise), AfterValidator(_check_has_no_secret)]
Command = Annotated[Text, AfterValidator(_check_has_no_secret)]
ResultsLocation = Annotated[str, AfterValidator(_normalise_results)]


def split_baseline(location: str) -> tuple[str, str, str]:
    """Return the results, the job's name, and the build's id, which may be empty."""
    if not (found := re.fullmatch(r"(.+)/logs/([^/]+)(?:/([0-9]+))?", location)):
        raise ValueError("should look like RESULTS/logs/JOB or RESULTS/logs/JOB/BUILD")
    return found[1], found[2], found[3] or ""


def _check_baseline(location: str) -> str:
    split_baseline(location)
    return location


BaselineLocation = Annotated[ResultsLocation, AfterValidator(_check_baseline)]


def _check_cause(cause: str) -> str:
    if cause not in CAUSES:
        raise ValueError(f"is not a cause; {suggest(cause, CAUSES)}")
    return cause


class KnownCause(BaseModel, frozen=True, extra="forbid"):
    cause: Annotated[str, AfterValidator(_check_cause)]
    reason: Text


def _parse_known_failure(given: object, _: ValidatorFunctionWrapHandler) -> KnownCause | str:
    # Choosing the form here keeps a mistake in a table from also being reported as "not text".
    return _check_not_empty(given) if isinstance(given, str) else KnownCause.model_validate(given)


# Text alone is a reason with no cause. It loads, and excuses nothing.
KnownFailureEntry = Annotated[KnownCause | str, WrapValidator(_parse_known_failure)]


class Group(StrEnum):
    """A group is a section of Airflow's form and of docs/settings.md."""

    TESTS = "Tests"
    CLUSTER = "Cluster"
    OPERATOR = "Operator"
    IMAGES = "Images"
    RESULTS = "Results"
    CHANGE = "The change under test"
    RUN = "Time limits and output"


class Declaration(NamedTuple):
    """A declaration says how one setting is presented."""

    group: Group
    help: str
    # With this, `run` has a flag for the setting. It names the flag's value, and is empty for a switch.
    metavar: str | None = None
    # It bears on how a test ends, so the command that reruns a test repeats it. In some groups, that is the default.
    rerun: bool = False
    # It is a param of the DAGs. Their form shows the `prominent` params first, and folds the others away.
    param: bool = True
    prominent: bool = False
    # This describes the default where its value alone would mislead.
    default_text: str = ""
    # This is the page under docs/ that says more.
    see: str = ""


def setting(default: Any, group: Group, text: str, metavar: str | None = None, **details: Any) -> Any:
    """Declare a field of Settings. `details` are the other fields of Declaration, and pydantic's constraints."""
    presentation = {key: details.pop(key) for key in Declaration._fields if key in details}
    presentation.setdefault("rerun", group in (Group.CLUSTER, Group.OPERATOR, Group.IMAGES))
    field = Field(default, description=text, **details)
    field.metadata.append(Declaration(group, text, metavar, **presentation))
    return field


def get_declarations(model: type[BaseModel]) -> dict[str, Declaration]:
    fields = model.model_fields.items()
    return {name: next(each for each in field.metadata if isinstance(each, Declaration)) for name, field in fields}


class Flag(NamedTuple):
    # This is the setting's name, or TABLE.KEY for a key of a table.
    setting: str
    option: str
    default: Any
    declaration: Declaration


def list_flags(model: type[BaseModel]) -> Iterator[Flag]:
    """Yield the flags of `run`. A key of a table has one if its field gives `flag` and `metavar` as extras."""
    for name, declared in get_declarations(model).items():
        default = model.model_fields[name].default
        if declared.metavar is not None:
            yield Flag(name, f"--{name.replace('_', '-')}", default, declared)
        if not isinstance(default, BaseModel):
            continue
        for key, field in type(default).model_fields.items():
            if isinstance(extra := field.json_schema_extra, dict) and "flag" in extra:
                own = declared._replace(help=field.description or "", metavar=str(extra["metavar"]))
                yield Flag(f"{name}.{key}", str(extra["flag"]), field.default, own)


def describe_default(default: Any, declared: Declaration) -> str:
    """Return the default as people read it, or an empty string if it is unset, off or a table."""
    if declared.default_text or not isinstance(default, str | int | tuple) or default is False:
        return declared.default_text
    return ", ".join(default) if isinstance(default, tuple) else str(default).replace("True", "true")
