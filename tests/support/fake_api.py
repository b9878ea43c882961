"""A scripted Kubernetes API server, for the faults that a real one cannot be asked to show."""

import json

from harness.host.deadline import Deadline
from harness.kube.client import Kube
from harness.kube.connection import Connection
from tests.support.http import LoopbackServer

PLAIN_404 = 404, b"404 page not found\n"


def status(code, message):
    return code, {"kind": "Status", "code": code, "message": message}


def in_turn(*replies):
    remaining = list(replies)
    return lambda request: remaining.pop(0) if len(remaining) > 1 else remaining[0]


class FakeApi(LoopbackServer):
    def __init__(self, script):
        self.requests = []
        self._script = script

    def answer(self, request):
        self.requests.append(request)
        return self._script(request)

    def kubeconfig(self, folder):
        config = {
            "current-context": "fake",
            "contexts": [{"name": "fake", "context": {"cluster": "fake", "user": "fake"}}],
            "clusters": [{"name": "fake", "cluster": {"server": self.url}}],
            "users": [{"name": "fake", "user": {}}],
        }
        (folder / "kubeconfig").write_text(json.dumps(config))
        return folder / "kubeconfig"

    def kube(self, folder, seconds=20):
        return Kube(Connection(self.kubeconfig(folder)), Deadline(seconds))
