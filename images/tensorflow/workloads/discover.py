"""Find the other workers with KubernetesClusterResolver instead of TF_CONFIG, and sum a vector with them."""

import argparse
import json
import os
import ssl
import sys
import time
import urllib.error
import urllib.parse
import urllib.request
from pathlib import Path
from types import SimpleNamespace

import tensorflow as tf

from workloads import all_reduce

PORT = 2222
_ACCOUNT = Path("/var/run/secrets/kubernetes.io/serviceaccount")


class NeighbourPods:
    """The resolver's client. Its default one wants a kubeconfig and every namespace, and gives nodes' addresses."""

    def list_pod_for_all_namespaces(self, label_selector: str) -> SimpleNamespace:
        namespace, token = ((_ACCOUNT / name).read_text() for name in ("namespace", "token"))
        query = urllib.parse.urlencode({"labelSelector": label_selector, "fieldSelector": "status.phase=Running"})
        request = urllib.request.Request(
            f"https://kubernetes.default.svc/api/v1/namespaces/{namespace}/pods?{query}",
            headers={"Authorization": f"Bearer {token}"},
        )
        trust = ssl.create_default_context(cafile=_ACCOUNT / "ca.crt")
        try:
            with urllib.request.urlopen(request, timeout=30, context=trust) as answer:
                pods = json.load(answer, object_hook=lambda fields: SimpleNamespace(**fields)).items
        except urllib.error.HTTPError as refusal:
            sys.exit(f"the API server answered {refusal.code}: {refusal.read().decode().strip()}")
        for pod in pods:
            pod.status.host_ip = pod.status.podIP
        return SimpleNamespace(items=pods)


def main(selector: str, workers: int, own_ip: str) -> None:
    print("TensorFlow", tf.__version__)
    os.environ.pop("TF_CONFIG", None)
    resolver = tf.distribute.cluster_resolver.KubernetesClusterResolver(
        {"worker": [selector]}, PORT, override_client=NeighbourPods()
    )
    print(f"waiting for {workers} running pods with the labels {selector}")
    while len(addresses := resolver.cluster_spec().as_dict().get("worker", [])) < workers:
        time.sleep(0.5)
    resolver.task_type, resolver.task_id = "worker", addresses.index(f"{own_ip}:{PORT}")
    print(f"resolved as worker {resolver.task_id} of {' '.join(addresses)}")
    all_reduce.sum_across(tf.distribute.MultiWorkerMirroredStrategy(resolver))


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--selector", required=True, help="the labels of this job's workers")
    parser.add_argument("--workers", type=int, required=True)
    parser.add_argument("--own-ip", required=True)
    main(**vars(parser.parse_args()))
