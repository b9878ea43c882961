"""A recipe is a `[build.NAME]` table of harness.toml, which says how to make a user's image."""

import os
import posixpath
import re
from typing import Annotated, Any, Self

from pydantic import AfterValidator, BaseModel, BeforeValidator, Field, model_validator

from harness.containers import references

_DOCKERFILE_KEYS = ("dockerfile", "context", "args", "target")


def _check_name(name: str) -> str:
    if not re.fullmatch(r"[a-z0-9]+([._-][a-z0-9]+)*", name) or len(name) > 100:
        raise ValueError("should be up to 100 lower-case letters and digits, with '.', '_' or '-' between them")
    return name


def _check_base(name: str) -> str:
    if name not in references.BUILTIN_IMAGES:
        raise ValueError(f"should be one of {', '.join(references.BUILTIN_IMAGES)}")
    return name


def _make_absolute(path: str) -> str:
    if not path.strip() or "\0" in path:
        raise ValueError("should be a path")
    # Steps may run in other processes, with other working directories.
    return os.path.abspath(os.path.expanduser(path))  # noqa: PTH100, PTH111 (they drop `..`, and allow any ~user)


def _check_path_in_image(path: str) -> str:
    if not path.startswith("/"):
        raise ValueError("should be an absolute path in the image, such as /app")
    # As in a Dockerfile, a final slash says that a file goes into this folder.
    normal = f"/{posixpath.normpath(path).strip('/')}"
    return posixpath.join(normal, "") if path.endswith("/") else normal


def _refuse_dotted_key(target: Any) -> Any:
    if isinstance(target, dict):
        raise ValueError('a name with a dot needs quotes, as in {"train.py" = "/app/"}')
    return target


ImageName = Annotated[str, AfterValidator(_check_name)]
_Line = Annotated[str, Field(pattern=r"^[^\n\r\x00]*$")]
_Variable = Annotated[str, Field(pattern=r"^[A-Za-z_][A-Za-z0-9_.-]*$")]
_HostPath = Annotated[str, AfterValidator(_make_absolute)]
_ImagePath = Annotated[_Line, AfterValidator(_check_path_in_image)]


class ImageRecipe(BaseModel, frozen=True, extra="forbid", validate_by_name=True):
    base: Annotated[str, AfterValidator(_check_base)] | None = Field(None, alias="from")
    sources: dict[_HostPath, Annotated[_ImagePath, BeforeValidator(_refuse_dotted_key)]] = Field({}, alias="copy")
    pip: _HostPath | None = None
    workdir: _ImagePath | None = None
    entrypoint: tuple[str, ...] = ()
    env: dict[_Variable, _Line] = Field(default_factory=dict)
    user: int | None = Field(None, ge=0, le=65535)
    dockerfile: _HostPath | None = None
    context: _HostPath | None = None
    args: dict[_Variable, _Line] = Field(default_factory=dict)
    target: _Line | None = None

    @model_validator(mode="after")
    def _check_has_one_form(self) -> Self:
        if bool(self.base) == bool(self.dockerfile):
            raise ValueError("should have either `from` or `dockerfile`")
        given = self.model_dump(by_alias=True, exclude_defaults=True)
        if misplaced := [key for key in given if (key in _DOCKERFILE_KEYS) != bool(self.dockerfile)]:
            raise ValueError(f"`{misplaced[0]}` does not go with `{'dockerfile' if self.dockerfile else 'from'}`")
        return self
