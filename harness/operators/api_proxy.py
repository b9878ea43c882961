"""Put the proxy of images/proxy between an operator and the API server, and send it commands."""

import base64
import json
import secrets
from collections.abc import Iterable

from harness.containers import builtin, layers
from harness.kube import paths
from harness.kube.client import Kube
from harness.kube.proxy import call_pod
from harness.model.failures import error
from harness.model.objects import Json, dig, find_condition, is_workload, list_containers, set_variables
from harness.operators import manifests
from harness.operators.addons import Addon

NAME = "api-proxy"
IMAGE = "builtin:probe"

_NAMESPACE = "tfjob-harness-proxy"
_HOST = f"{NAME}.{_NAMESPACE}.svc"
_API_PORT, _COMMAND_PORT = 8443, 8080
_MOST_BYTES = 64 << 20
_TRUST = "tfjob-harness-proxy-authority"
_CLUSTER_AUTHORITY = paths.core("configmaps", "default", "kube-root-ca.crt")
_ACCOUNT_FOLDER = "/var/run/secrets/kubernetes.io/serviceaccount"


def route(kube: Kube, objects: list[Json], default_namespace: str, keys: dict[str, str] | None = None) -> Addon:
    """Change the operator's objects so that it calls the proxy, and return the proxy as an add-on."""
    keys = keys or _make_keys()
    workloads = list(filter(is_workload, objects))
    for workload in workloads:
        _route_pod(workload["spec"]["template"]["spec"])
    # An operator may also call the API server by its own name, as Trainer does for its token issuer.
    own = kube.deadline.wait_for("the cluster's certificate authority", lambda: kube.find(_CLUSTER_AUTHORITY))
    trusted = {"ca.crt": keys["authority"] + own["data"]["ca.crt"]}
    for namespace in sorted({dig(each, "metadata", "namespace", default=default_namespace) for each in workloads}):
        objects.append(_make_object("v1", "ConfigMap", _TRUST, namespace, data=trusted))
    return Addon(NAME, "built in", list(_make_proxy(keys)))


def find_keys(kube: Kube) -> dict[str, str] | None:
    """Return the keys of a proxy that an earlier build left. New ones would make the operator look changed."""
    secret = kube.find(paths.core("secrets", _NAMESPACE, NAME))
    if not secret or not dig(secret, "data", "authority"):
        return None
    return {name: base64.b64decode(value).decode() for name, value in sorted(secret["data"].items())}


def _make_keys() -> dict[str, str]:
    from harness.host.certificates import Authority

    authority = Authority(NAME)
    certificate, key = authority.issue(NAME, hosts=(_HOST,))
    return {"authority": authority.certificate, "certificate": certificate, "key": key, "token": secrets.token_hex(16)}


def _route_pod(pod: Json) -> None:
    """Give a pod the proxy's address in place of the API server's, and have it trust the proxy. It keeps its token."""
    namespace = {"path": "namespace", "fieldRef": {"fieldPath": "metadata.namespace"}}
    sources = [
        {"serviceAccountToken": {"path": "token"}},
        {"configMap": {"name": _TRUST}},
        {"downwardAPI": {"items": [namespace]}},
    ]
    pod["volumes"] = [*(pod.get("volumes") or []), {"name": _TRUST, "projected": {"sources": sources}}]
    address = {"KUBERNETES_SERVICE_HOST": _HOST, "KUBERNETES_SERVICE_PORT": str(_API_PORT)}
    for container in list_containers(pod):
        set_variables(container, address)
        mounts = [each for each in container.get("volumeMounts") or [] if each.get("mountPath") != _ACCOUNT_FOLDER]
        container["volumeMounts"] = [*mounts, {"name": _TRUST, "mountPath": _ACCOUNT_FOLDER, "readOnly": True}]
        # Tests kill the operator, and its webhooks answer again only once it is ready.
        if probe := container.get("readinessProbe"):
            probe |= {"initialDelaySeconds": 0, "periodSeconds": 1, "failureThreshold": 30}


def _make_proxy(keys: dict[str, str]) -> Iterable[Json]:
    labels = {"app": NAME}
    yield _make_object("v1", "Secret", NAME, _NAMESPACE, stringData=keys)
    programs = {path.name: path.read_text() for path in layers.ProgramsLayer("proxy/api_proxy").files().values()}
    yield _make_object("v1", "ConfigMap", NAME, _NAMESPACE, data=programs)
    yield _make_object("v1", "Service", NAME, _NAMESPACE, spec={"clusterIP": "None", "selector": labels})
    container = {
        "name": NAME,
        "image": IMAGE,
        "command": ["python", "-m", "api_proxy"],
        "workingDir": "/programs",
        "volumeMounts": [
            {"name": "programs", "mountPath": "/programs/api_proxy"},
            {"name": "secrets", "mountPath": "/secrets"},
        ],
        "readinessProbe": {"tcpSocket": {"port": _COMMAND_PORT}, "periodSeconds": 1, "failureThreshold": 30},
        "resources": {"requests": {"cpu": "10m", "memory": "32Mi"}},
        "securityContext": manifests.make_security_context(builtin.USER),
    }
    volumes = [{"name": "programs", "configMap": {"name": NAME}}, {"name": "secrets", "secret": {"secretName": NAME}}]
    template = {"metadata": {"labels": labels}, "spec": {"containers": [container], "volumes": volumes}}
    spec = {"selector": {"matchLabels": labels}, "template": template}
    yield _make_object("apps/v1", "Deployment", NAME, _NAMESPACE, spec=spec)


def _make_object(api_version: str, kind: str, name: str, namespace: str, **fields: object) -> Json:
    return {"apiVersion": api_version, "kind": kind, "metadata": {"name": name, "namespace": namespace}, **fields}


def is_command(target: paths.Target) -> bool:
    return (target.namespace, target.plural, target.subresource) == (_NAMESPACE, "pods", "proxy")


def close_session(kube: Kube, namespace: str) -> None:
    """Lift every fault of the test that has this namespace, and have the proxy forget the test."""
    # A proxy keeps its faults in memory, so one that is not running has none.
    if any(find_condition(pod, "Ready") for pod in kube.items(paths.core("pods", _NAMESPACE))):
        ProxyClient(kube, namespace).send(kube, "close")


class ProxyClient:
    """A client sends the commands of one test, whose namespace names its session."""

    def __init__(self, kube: Kube, namespace: str) -> None:
        self._namespace = namespace
        secret = kube.request("GET", paths.core("secrets", _NAMESPACE, NAME))
        self._token = base64.b64decode(secret["data"]["token"]).decode()
        found = kube.items(paths.core("pods", _NAMESPACE))
        pods = [pod for pod in found if not dig(pod, "metadata", "deletionTimestamp")]
        if not pods:
            raise error("addon-failed", f"the add-on {NAME} has no pod")
        self._pod = pods[0]

    def send(self, kube: Kube, command: str, **arguments: object) -> Json:
        """Return the session's state. images/proxy/api_proxy/faults.py has the commands."""
        encoded = base64.urlsafe_b64encode(json.dumps(arguments).encode()).decode()
        path = f"/{self._token}/{command}/{self._namespace}/{encoded}"
        status, text = call_pod(kube, self._pod, _COMMAND_PORT, path, "POST", most_bytes=_MOST_BYTES)
        if status != 200:
            raise error("addon-failed", f"the add-on {NAME} does not answer", [text])
        state: Json = json.loads(text)
        return state
