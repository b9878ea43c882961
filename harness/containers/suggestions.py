"""Suggest the harness.toml that builds a job's image from the user's folder."""

import json
import posixpath
import re
from collections.abc import Collection, Sequence
from pathlib import Path, PurePosixPath

from harness.containers import builtin, dockerfiles, projects, references
from harness.containers.sources import read_text
from harness.model.objects import Json
from harness.model.secret_values import find_secrets

_BASES = {"torch": "builtin:pytorch", "tensorflow": "builtin:tensorflow"}
_FRAMEWORKS_OF_KINDS = {"PyTorchJob": "torch", "TFJob": "tensorflow"}


def find_dockerfile(folder: Path) -> Path | None:
    return next((path for name in ("Dockerfile", "Containerfile") if (path := folder / name).is_file()), None)


def write_table(
    folder: Path, kind: str, container: Json, taken: Collection[str], *, can_use_engine: bool
) -> str | None:
    """Return the lines that build the container's image and map it, or None if the folder has nothing to build."""
    dockerfile = find_dockerfile(folder)
    keys = {"dockerfile": dockerfile.name} if dockerfile and can_use_engine else _choose_keys(folder, kind, container)
    if not keys:
        return None
    last_part = references.get_repository(container["image"]).rpartition("/")[2]
    name = "-".join(re.findall(r"[a-z0-9]+", last_part.lower()[:50])) or "job"
    while name in taken:
        name += "-2"
    lines = [f"[build.{name}]", *(f"{key} = {_format(value)}" for key, value in keys.items())]
    return "\n".join([*lines, "[images]", f'{_format(container["image"])} = "{references.BUILD_SCHEME}{name}"'])


def _format(value: object) -> str:
    if isinstance(value, dict):
        return "{" + ", ".join(f"{_format(key)} = {_format(each)}" for key, each in value.items()) + "}"
    return json.dumps(value, ensure_ascii=False)


def _choose_keys(folder: Path, kind: str, container: Json) -> Json:
    """Return the keys of a table that needs no container engine."""
    pip, dockerfile = _choose_requirements(folder), find_dockerfile(folder)
    scripts = sorted(folder.glob("*.py"))
    words = " ".join(map(str, [*(container.get("command") or ()), *(container.get("args") or ())])).split()
    place = _find_place(folder, words)
    if not (pip or scripts or place or (dockerfile and any(folder.glob("*/*.py")))):
        return {}
    text = "\n".join(read_text(path) for path in (pip, dockerfile, *scripts) if path and path.is_file())
    framework = _FRAMEWORKS_OF_KINDS.get(kind) or next((name for name in _BASES if name in text), "")
    keys: Json = {"from": _BASES.get(framework, "builtin:probe"), "copy": {".": place or "/app"}}
    if pip:
        keys["pip"] = pip.name
    if not container.get("command") and (
        main := [path for path in scripts if path.stem in ("train", "main")] or scripts
    ):
        keys["entrypoint"] = ["python", main[-1].name]
    if dockerfile:
        keys |= _translate(dockerfiles.read(dockerfile), folder, container)
    return keys


def _choose_requirements(folder: Path) -> Path | None:
    project, listed = projects.Project(folder / projects.FILE), folder / "requirements.txt"
    has_project = project.file.is_file() and project.is_declared
    if has_project and (project.lists_dependencies or not listed.is_file()):
        return project.file
    return listed if listed.is_file() else None


def _find_place(folder: Path, words: Sequence[str]) -> str | None:
    """Return where the folder must be in the image for the script that the job names to be found."""
    for script in (PurePosixPath(word) for word in words if re.fullmatch(r"[\w./-]{1,200}\.(py|sh)", word)):
        if not script.is_absolute() and (folder / script).is_file():
            return "/app"
        for parent in reversed(script.parents):
            if script.is_absolute() and (folder / script.relative_to(parent)).is_file():
                return str(parent)
    return None


def _translate(instructions: Sequence[dockerfiles.Instruction], folder: Path, container: Json) -> Json:
    """Return the keys that do what the last stage of a Dockerfile does, apart from its RUN instructions."""
    start = max((number for number, each in enumerate(instructions) if each.verb == "FROM"), default=0)
    workdir = "/"
    copies: dict[str, str] = {}
    env: dict[str, str] = {}
    run: dict[str, list[str]] = {}
    for each in instructions[start:]:
        words = each.words
        if each.verb in ("ENTRYPOINT", "CMD"):
            run[each.verb] = words if each.text.startswith("[") else ["sh", "-c", each.text]
        elif each.verb == "ENV" and words:
            pairs = words if "=" in words[0] else [f"{words[0]}={' '.join(words[1:])}"]
            # One that names another variable, or a path of the other base, would break this one.
            usable = (pair.split("=", 1) for pair in pairs if re.fullmatch(r"(?!PATH=|LD_)\w+=[^$]*", pair))
            env |= {name: value for name, value in usable if not any(find_secrets({name: value}))}
        elif "$" in each.text or not words:
            continue
        elif each.verb == "WORKDIR":
            workdir = posixpath.normpath(posixpath.join(workdir, words[0]))
        elif each.verb in ("COPY", "ADD") and "--from" not in each.text:
            target = posixpath.normpath(posixpath.join(workdir, words[-1]))
            inside = posixpath.join(target, "") if words[-1].endswith(("/", ".")) else target
            for pattern in (posixpath.normpath(word).lstrip("/") or "." for word in words[:-1] if ":" not in word):
                found = [folder] if pattern == "." else sorted(folder.glob(pattern))
                copies |= {path.relative_to(folder).as_posix(): target if path.is_dir() else inside for path in found}
    env = {name: value for name, value in env.items() if builtin.VARIABLES.get(name) != value}
    keys: Json = {"env": env} if env else {}
    if copies:
        keys["copy"] = copies
        if posixpath.normpath(next(iter(copies.values()))) != workdir:
            keys["workdir"] = workdir
    if run and not container.get("command"):
        keys["entrypoint"] = run.get("ENTRYPOINT", []) + ([] if container.get("args") else run.get("CMD", []))
    return keys
