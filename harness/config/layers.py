"""Settings come in layers from harness.toml, Prow, variables and flags, and a later layer overrides an earlier one."""

import contextlib
import json
import os
import tomllib
from collections.abc import Mapping
from pathlib import Path
from typing import Annotated, Any, TypeVar

from pydantic import BaseModel, TypeAdapter, ValidationError

from harness.config import former_keys
from harness.model import redaction
from harness.model.failures import HarnessError, bad_input
from harness.specs import problems
from harness.specs.reading import documents

FILE = Path("harness.toml")
PREFIX = "TFJOB_HARNESS_"
# This is a variable and not a setting, because the address is a secret.
WEBHOOK = f"{PREFIX}WEBHOOK"
AIRFLOW_URL = f"{PREFIX}AIRFLOW_URL"
# These are kept from a build command, which could print them into the results.
SERVICE_SECRETS = (WEBHOOK, f"{PREFIX}AIRFLOW_", f"{PREFIX}CONDA_MIRROR")
_NOT_SETTINGS = ("cache_dir", "state_dir", "webhook", "airflow_", "conda_mirror")
# These describe the service, and no one build.
_SERVICE_TABLES = ("jobs", "airflow")
# A flag gives these as NAME=VALUE, and adds to the table of an earlier layer.
_ASSIGNED_TABLES = ("env", "claim")
# Each layer has values by name, under the words that say where they came from.
Layers = dict[str, dict[str, Any]]
_PROW_SETTINGS = {
    "job_name": "JOB_NAME",
    "job_type": "JOB_TYPE",
    "base_ref": "PULL_BASE_REF",
    "base_sha": "PULL_BASE_SHA",
    "pull": "PULL_NUMBER",
    "pull_sha": "PULL_PULL_SHA",
}
_Model = TypeVar("_Model", bound=BaseModel)


def load_base_layers(model: type[BaseModel]) -> Layers:
    """Return the layers that apply before any flag or param."""
    redaction.protect(os.environ.get(WEBHOOK, ""))
    table = {name: value for name, value in read_file().items() if name not in _SERVICE_TABLES}
    return {
        str(FILE): normalise_table(model, table),
        "Prow's variables": read_prow_settings(),
        f"{PREFIX}* variables": _read_variables(model),
    }


def is_offline_by_default() -> bool:
    """Say whether the variable or harness.toml sets `offline`, which holds also for commands that load no settings."""
    # Whichever command needs the file or the setting reports what is wrong with it.
    with contextlib.suppress(HarnessError, ValidationError):
        written = os.environ.get(f"{PREFIX}OFFLINE") or read_file().get("offline", False)
        return TypeAdapter(bool).validate_python(written)
    return False


def combine(model: type[_Model], layers: Layers) -> _Model:
    if "tool" in model.model_fields:
        layers = {origin: former_keys.upgrade(layer) for origin, layer in layers.items()}
    merged: dict[str, Any] = {}
    for layer in layers.values():
        for name, value in layer.items():
            if isinstance(value, dict) and isinstance(merged.get(name), dict):
                merged[name] = merged[name] | value
            elif isinstance(value, list) and isinstance(merged.get(name), dict) and name in _ASSIGNED_TABLES:
                merged[name] = [merged[name], *value]
            else:
                merged[name] = value
    # An error may quote a value.
    redaction.protect_secrets_in(merged)
    try:
        return model.model_validate(merged)
    except ValidationError as problem:
        origins = {name: source for source, layer in layers.items() for name in layer}
        found = [
            f"{message} (in {origins[str(location[0])]})" if location and location[0] in origins else message
            for location, message in problems.describe(problem, model)
        ]
        raise bad_input(found[0], found[1:], remedy="Correct it; docs/settings.md lists the settings.") from problem


def compare_with_file(chosen: BaseModel) -> dict[str, bool]:
    """Say, for each setting at the top level of harness.toml, whether it was chosen as the file has it."""
    fields = type(chosen).model_fields
    try:
        written = former_keys.upgrade(normalise_table(type(chosen), read_file()))
    except HarnessError:
        return {}

    def is_same(name: str) -> bool:
        annotation: Any = Annotated[fields[name].annotation, fields[name]]
        try:
            return bool(TypeAdapter(annotation).validate_python(written[name]) == getattr(chosen, name))
        except ValidationError:
            return False

    return {name: is_same(name) for name in written if name in fields}


def drop_unset(overrides: Mapping[str, Any]) -> dict[str, Any]:
    given = {}
    for name, value in overrides.items():
        pruned = drop_unset(value) if isinstance(value, dict) else value
        if pruned not in (None, {}):
            given[name] = pruned
    return given


def read_file() -> dict[str, Any]:
    if not os.path.lexists(FILE):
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
    return content


def normalise_table(model: type[BaseModel], table: Mapping[str, Any]) -> dict[str, Any]:
    named = {name.replace("-", "_"): value for name, value in table.items()}
    return {
        name: [value] if _is_list(model, name) and isinstance(value, str) else value for name, value in named.items()
    }


def parse_text(model: type[BaseModel], name: str, text: str, source: str) -> Any:
    """Parse a setting's value from text, where a list is separated by commas and a table is JSON."""
    if text.startswith(("[", "{")) and name not in ("operator_build", "upgrade_from_build"):
        try:
            return json.loads(text)
        except (ValueError, RecursionError) as problem:
            raise bad_input(f"{source} is not valid JSON: {problem}") from problem
    return text.split(",") if _is_list(model, name) else text


def _read_variables(model: type[BaseModel]) -> dict[str, Any]:
    found: dict[str, Any] = {}
    for variable, text in os.environ.items():
        name = variable.removeprefix(PREFIX).lower()
        if variable.startswith(PREFIX) and not name.startswith(_NOT_SETTINGS) and (text or name.startswith("operator")):
            found[name] = parse_text(model, name, text, variable)
    return found


def _is_list(model: type[BaseModel], name: str) -> bool:
    return name in model.model_fields and isinstance(model.model_fields[name].default, tuple)


def _read_prow_variable(name: str) -> str | None:
    # Jenkins sets JOB_NAME and BUILD_ID too, but none of these.
    under_prow = any(os.environ.get(sign) for sign in ("PROW_JOB_ID", "JOB_SPEC", "JOB_TYPE"))
    return (os.environ.get(name) or None) if under_prow else None


def read_prow_settings() -> dict[str, str]:
    found = {setting: value for setting, name in _PROW_SETTINGS.items() if (value := _read_prow_variable(name))}
    if (owner := _read_prow_variable("REPO_OWNER")) and (name := _read_prow_variable("REPO_NAME")):
        found["repo"] = f"{owner.rpartition('://')[2]}/{name}"
    return found


def get_prow_artifacts_folder() -> Path | None:
    """Return a decorated Prow job's folder. Prow uploads it, and writes the rest of the build itself."""
    folder = _read_prow_variable("ARTIFACTS")
    return Path(folder).absolute() if folder else None


def get_prow_metadata_name() -> str:
    """Return the file that Prow merges into finished.json. In a pod with several containers, each has its own."""
    try:
        name = Path(json.loads(_read_prow_variable("ENTRYPOINT_OPTIONS") or "{}")["metadata_file"]).name
    except (ValueError, TypeError, KeyError):
        name = ""
    return name if name.endswith(".json") else "metadata.json"


def get_prow_build_id() -> str | None:
    return _read_prow_variable("BUILD_ID")
