"""Read what a request to the Kubernetes API means."""

import json
import re
from dataclasses import dataclass
from urllib.parse import parse_qs, urlsplit

_PATH = re.compile(
    r"/(?:api|apis/[^/]+)/[^/]+(?:/namespaces/(?P<namespace>[^/]+))?"
    r"/(?P<resource>[^/]+)(?:/(?P<name>[^/]+)(?P<part>/[^/]+)?)?"
)
_VERBS = {"POST": "create", "PUT": "update", "PATCH": "update", "DELETE": "delete"}
_PROTOBUF_MAGIC = b"k8s\0"
# Go's client names an event after its object and the time in nanoseconds.
_QUEUED_EVENT = re.compile(r".+\.[0-9a-f]{16}")


@dataclass(frozen=True)
class Request:
    client: str
    # This is get, watch, create, update or delete. A patch is an update.
    verb: str
    namespace: str
    # This is a plural, such as pods, or that and a subresource, such as tfjobs/status.
    resource: str
    name: str
    body: bytes
    # A watch that names a version wants what has changed since then. Any other starts with what exists.
    resumes: bool
    is_dry_run: bool
    # It is an exec, a followed log or the like, whose answer has no end.
    is_endless: bool

    @property
    def is_write(self) -> bool:
        # Events and leases are written at their own pace, whatever becomes of a job.
        return self.verb in _VERBS.values() and self.resource not in ("events", "leases") and not self.is_dry_run

    @property
    def is_queued_event(self) -> bool:
        """Return whether it comes from the queue of events in Go's client, for which the operator never waits."""
        return self.resource == "events" and bool(_QUEUED_EVENT.fullmatch(self.name))


def parse(client: str, method: str, target: str, body: bytes) -> Request:
    address = urlsplit(target)
    query = {key: values[-1] for key, values in parse_qs(address.query).items()}
    found = _PATH.fullmatch(address.path)
    parts = found.groupdict("") if found else dict.fromkeys(_PATH.groupindex, "")
    verb = _VERBS.get(method) or ("watch" if query.get("watch") in ("true", "1") else "get")
    name = parts["name"] or (_find_name(body) if verb == "create" else "")
    resumes = query.get("resourceVersion", "0") != "0" and "sendInitialEvents" not in query
    resource = parts["resource"] + parts["part"]
    is_followed = resource == "pods/log" and query.get("follow") in ("true", "1")
    is_endless = is_followed or resource in ("pods/exec", "pods/attach", "pods/portforward")
    is_dry_run = "dryRun" in query or (verb == "delete" and b'"dryRun":["All"]' in body)
    return Request(client, verb, parts["namespace"], resource, name, body, resumes, is_dry_run, is_endless)


def _find_name(body: bytes) -> str:
    try:
        if not body.startswith(_PROTOBUF_MAGIC):
            return str(json.loads(body)["metadata"]["name"])
        # The envelope's field 2 is the object, whose field 1 is its metadata, whose field 1 is its name.
        return _get_field(_get_field(_get_field(body[len(_PROTOBUF_MAGIC) :], 2), 1), 1).decode()
    except (ValueError, LookupError, TypeError):
        return ""


def _get_field(message: bytes, wanted: int) -> bytes:
    """Return a field of a protocol buffer in which only text and other messages come before it."""
    position = 0
    while True:
        number = message[position] >> 3
        length = 0
        shift = 0
        while True:
            position += 1
            length |= (message[position] & 0x7F) << shift
            shift += 7
            if message[position] < 0x80:
                break
        if number == wanted:
            return message[position + 1 : position + 1 + length]
        position += 1 + length
