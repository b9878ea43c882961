"""The base of everything that is written to disk or a bucket and read again, perhaps by a later release."""

import json
from typing import Self

from pydantic import BaseModel

from harness.model.failures import error

FORMAT_VERSION = 1


class Stored(BaseModel, frozen=True):
    version: int = FORMAT_VERSION

    def to_bytes(self) -> bytes:
        # The json module, unlike pydantic, can write the lone surrogates of an undecodable file name.
        return json.dumps(self.model_dump(mode="json"), indent=1).encode() + b"\n"

    @classmethod
    def from_bytes(cls, data: bytes, source: object) -> Self:
        try:
            fields = json.loads(data)
            if fields["version"] > FORMAT_VERSION:
                raise error("unreadable-record", f"{source} has format {fields['version']}, from a later release")
            return cls.model_validate(fields)
        except (ValueError, KeyError, TypeError) as problem:
            remedy = "Restore the file, or remove it."
            raise error("unreadable-record", f"{source} is damaged", [str(problem)], remedy=remedy) from problem
