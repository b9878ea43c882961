"""Send requests to the API server, and retry transient errors within a deadline."""

import json
import uuid
from collections.abc import Iterable, Iterator, Mapping
from dataclasses import dataclass
from typing import NamedTuple

import urllib3

from harness.host.deadline import Deadline
from harness.host.terminal import log
from harness.kube import paths
from harness.kube.connection import Connection
from harness.kube.errors import ApiError, ignore_status
from harness.model import redaction
from harness.model.failures import error
from harness.model.labels import REQUEST_ANNOTATION
from harness.model.objects import Json, add_metadata, dig, get_name

# One request is retried for this many seconds, which is long enough for a control plane to restart.
RETRY_TIMEOUT = 60
_ATTEMPT_SECONDS = 20
MERGE = "application/merge-patch+json"
STRATEGIC_MERGE = "application/strategic-merge-patch+json"


@dataclass(frozen=True)
class Kube:
    connection: Connection
    deadline: Deadline

    def within(self, deadline: Deadline) -> "Kube":
        return Kube(self.connection, deadline)

    def attempt(
        self,
        method: str,
        path: str,
        body: Json | None = None,
        query: Mapping[str, str] | None = None,
        content_type: str = "application/json",
    ) -> Json:
        """Send the request once, and return the object that answers it."""
        # The timeout is never so short that a healthy server looks unreachable as the deadline nears.
        timeout = min(_ATTEMPT_SECONDS, max(self.deadline.remaining, 2))
        redaction.protect_secrets_in(body)
        response = self.connection.open(
            method, path, query=query, body=body, content_type=content_type, timeout=timeout
        )
        try:
            answer = json.loads(response.data)
        except (urllib3.exceptions.HTTPError, OSError, ValueError) as problem:
            raise ApiError(f"{method} {path}", 0, f"the answer was cut short or is not JSON: {problem}") from problem
        if not isinstance(answer, dict):
            raise ApiError(f"{method} {path}", 0, "the answer is not a Kubernetes object")
        is_listing = answer.keys() == {"apiVersion", "kind", "metadata", "items"} and not dig(answer, "metadata", "uid")
        (redaction.protect_secrets_in_listing if is_listing else redaction.protect_secrets_in)(answer)
        return answer

    def request(
        self,
        method: str,
        path: str,
        body: Json | None = None,
        query: Mapping[str, str] | None = None,
        content_type: str = "application/json",
    ) -> Json:
        """Send the request, and retry it while its error is transient."""
        patience = Deadline(RETRY_TIMEOUT)

        def send() -> Json:
            try:
                return self.attempt(method, path, body, query, content_type)
            except ApiError as problem:
                if not problem.status:
                    self.connection.check_cluster_alive()
                raise

        def is_transient(problem: Exception) -> bool:
            # For a GET or a DELETE, 404 is final even if the kind is not served yet.
            if not isinstance(problem, ApiError) or (problem.status == 404 and method in ("GET", "DELETE")):
                return False
            if not problem.is_transient or patience.remaining:
                return problem.is_transient
            patience.restart(RETRY_TIMEOUT)
            return self.connection.is_under_maintenance()

        return self.deadline.retry(send, is_transient, first=0.05, longest=2)

    def find(self, path: str, query: Mapping[str, str] | None = None) -> Json | None:
        with ignore_status(404):
            return self.request("GET", path, query=query)
        return None

    def items(self, path: str, labels: str = "") -> list[Json]:
        found = self.find(path, {"labelSelector": labels} if labels else None)
        return list(dig(found, "items", default=[]))

    def items_if_allowed(self, path: str, labels: str = "") -> list[Json]:
        """List a collection, or return nothing if this user may not list it."""
        with ignore_status(403):
            return self.items(path, labels)
        return []

    def create(self, collection: str, obj: Json) -> Json:
        """Create the object once. If a reply is lost, the retry's conflict with our own object is a success."""
        request_id = uuid.uuid4().hex
        marked = add_metadata(obj, "annotations", {REQUEST_ANNOTATION: request_id})
        try:
            return self.request("POST", collection, marked, {"fieldValidation": "Strict"})
        except ApiError as problem:
            existing = self.find(f"{collection}/{get_name(obj)}") if problem.status == 409 else None
            if existing and dig(existing, "metadata", "annotations", REQUEST_ANNOTATION) == request_id:
                return existing
            raise

    def apply(self, path: str, obj: Json, *, is_dry_run: bool = False) -> Json:
        """Apply the object server-side, since Kubeflow's CRDs are too large for a client-side apply's annotation."""
        query = {"fieldManager": "tfjob-harness", "force": "true"}
        if is_dry_run:
            query["dryRun"] = "All"
        return self.request("PATCH", path, obj, query, "application/apply-patch+yaml")

    def patch(self, path: str, patch: Json) -> Json:
        return self.request("PATCH", path, patch, {"fieldValidation": "Strict"}, MERGE)

    def patch_if_present(self, path: str, patch: Json) -> Json | None:
        with ignore_status(404):
            return self.patch(path, patch)
        return None

    def delete(self, path: str, uid: str | None = None, grace: int | None = None) -> bool:
        """Delete the object, and say whether it was there. Given a uid, spare another that has taken its name."""
        options = {
            "propagationPolicy": "Background",
            "preconditions": {"uid": uid} if uid else None,
            "gracePeriodSeconds": grace,
        }
        # A conflict means that the object is terminating, or has been replaced.
        with ignore_status(404, 409):
            self.request("DELETE", path, options)
            return True
        return False

    def wait_until_gone(self, path: str) -> None:
        cause = "namespace-stuck-terminating" if path.split("/")[-2] == "namespaces" else "timed-out"
        self.deadline.wait_for(f"{path} to go", lambda: not self.find(path), cause=cause)

    def resource_of(self, obj: Json) -> Json | None:
        """Return the server's description of the object's kind. It is not cached, because CRDs come and go."""
        resources: list[Json] = dig(self.find(paths.group(obj["apiVersion"])), "resources", default=[])
        return next((r for r in resources if r["kind"] == obj["kind"] and "/" not in r["name"]), None)

    def collection_of(self, obj: Json, namespace: str) -> str:
        resource = self.resource_of(obj)
        if not resource:
            remedy = "Check its apiVersion and kind, and that its CRD is installed."
            raise error("crd-not-served", f"the cluster has no {obj['apiVersion']} {obj['kind']}", remedy=remedy)
        scope = namespace if resource["namespaced"] else None
        return paths.collection(paths.group(obj["apiVersion"]), resource["name"], scope)


def find_collection(kube: Kube, kind_and_group: str, namespace: str) -> str:
    kind, _, group = kind_and_group.lower().partition(".")
    for path in _list_group_paths(kube, group):
        # One aggregated API that is down should not hide the rest.
        is_needed = group or path == paths.CORE
        try:
            resources = (kube.request if is_needed else kube.attempt)("GET", path)["resources"]
        except ApiError as problem:
            if is_needed:
                raise
            log.debug("skipping an API group: %s", problem)
            continue
        for resource in resources:
            names = (resource["kind"].lower(), resource["name"], *resource.get("shortNames", ()))
            if kind in names and "/" not in resource["name"]:
                return paths.collection(path, resource["name"], namespace if resource["namespaced"] else None)
    remedy = "Check the kind's name, and that its CRD is installed."
    raise error("invalid-job-spec", f"the cluster has no kind {kind_and_group}", remedy=remedy)


def _list_group_paths(kube: Kube, wanted: str) -> Iterator[str]:
    if not wanted:
        yield paths.CORE
    for group in dig(kube.request("GET", "/apis"), "groups", default=[]):
        if wanted in ("", group["name"]):
            yield paths.group(group["preferredVersion"]["groupVersion"])


class Permission(NamedTuple):
    verbs: str
    resource: str
    group: str = ""
    # None means in every namespace, or for a resource that has none.
    namespace: str | None = None


def find_missing_permissions(kube: Kube, needs: Iterable[Permission]) -> list[str]:
    """Describe each permission that this user lacks, such as `create, delete pods in team-a`."""
    found = []
    for need in dict.fromkeys(needs):
        if refused := [verb for verb in need.verbs.split() if not _is_allowed(kube, verb, need)]:
            scope = f"in {need.namespace}" if need.namespace else "cluster-wide"
            found.append(f"{', '.join(refused)} {'.'.join(filter(None, [need.resource, need.group]))} {scope}")
    return found


def _is_allowed(kube: Kube, verb: str, need: Permission) -> bool:
    resource, _, subresource = need.resource.partition("/")
    attributes = {
        "verb": verb,
        "group": need.group,
        "resource": resource,
        "subresource": subresource,
        "namespace": need.namespace,
    }
    review = kube.request(
        "POST", "/apis/authorization.k8s.io/v1/selfsubjectaccessreviews", {"spec": {"resourceAttributes": attributes}}
    )
    return bool(dig(review, "status", "allowed"))
