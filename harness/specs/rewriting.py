"""Rewrite a user's file with its jobs in today's API."""

import re
from collections.abc import Iterator
from pathlib import Path

import yaml

from harness.model.failures import HarnessError
from harness.model.objects import Json
from harness.specs import jobs
from harness.specs.reading import documents, piped
from harness.specs.reading.documents import make_spec_error


class KubectlDumper(yaml.CSafeDumper):
    def ignore_aliases(self, data: object) -> bool:
        return True


# kubectl reads more as numbers and booleans than PyYAML does, such as 1e-3 and y. This gets them quoted.
KubectlDumper.add_implicit_resolver(
    "tag:yaml.org,2002:bool", re.compile(r"^([-+.]?\d[\w.+-]*|[yYnN])$"), list("-+.0123456789yYnN")
)


def convert_file(path: Path) -> tuple[str, list[str]]:
    """Return the converted text, and a notice of everything that differs from the file."""
    shown = piped.find_origin(path)
    text = documents.read_text(path, documents.MAX_SPEC_BYTES, shown)
    written: list[Json] = []
    notices: list[str] = []
    found: list[str] = []
    for document in documents.list_objects(documents.parse(text, shown)):
        is_wrapped = jobs.is_job(document.data.get("job"))
        source = document.child("job") if is_wrapped else document
        if not jobs.is_job(source.data):
            written.append(document.data)
            continue
        try:
            job, changes = jobs.convert_job(source, source.data)
        except HarnessError as problem:
            found += documents.list_problems(problem)
            continue
        changes = [*changes, *_drop_what_the_server_set(job)] or ["it is in today's API already"]
        notices += [f"{source.where()}: {change}" for change in changes]
        written.append(document.data | {"job": job} if is_wrapped else job)
    if found or not notices:
        raise make_spec_error(*found or [f"{shown}: it has no training job"])
    if re.search(r"(^|\s)#", text):
        notices.append(f"{shown}: comments are not kept")
    return yaml.dump_all(written, Dumper=KubectlDumper, sort_keys=False, allow_unicode=True), notices


def _drop_what_the_server_set(job: Json) -> Iterator[str]:
    metadata = job["metadata"] if isinstance(job.get("metadata"), dict) else {}
    dropped = [f"metadata.{key}" for key in jobs.SET_BY_THE_SERVER if metadata.pop(key, None) is not None]
    if job.pop("status", None):
        dropped.append("status")
    if dropped:
        yield f"what the server had set is left out: {', '.join(dropped)}"
