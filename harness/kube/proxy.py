"""HTTP to a pod, through the API server, which works wherever the pod is."""

from urllib.parse import quote

import urllib3

from harness.kube import paths
from harness.kube.client import Kube
from harness.kube.errors import ApiError
from harness.model.objects import Json

_MAX_BYTES = 1 << 20
_SECONDS = 10


def call(kube: Kube, pod: Json, port: int, path: str, method: str = "GET") -> tuple[int, str]:
    """One try. Returns the status, which is 0 if there was no answer, and the text."""
    address = f"{paths.of_pod(pod)}:{port}/proxy"
    try:
        response = kube.connection.open(method, address + quote(path, safe="/?&=%+,:;@"), timeout=_SECONDS)
        try:
            return response.status, response.read(_MAX_BYTES).decode(errors="replace")
        finally:
            response.close()
            response.release_conn()
    except ApiError as problem:
        if problem.failure.cause == "rbac-denied":
            raise
        return problem.status, problem.message
    except (urllib3.exceptions.HTTPError, OSError) as problem:
        return 0, str(problem)
