"""Small jobs and specs."""

from pathlib import Path

import yaml

from harness.specs.schema import spec as schema


def job(name="job", script="print('hello')", *, replicas=1, **container):
    container = {"name": "tensorflow", "image": "builtin:probe", "command": ["python", "-c", script], **container}
    template = {"spec": {"terminationGracePeriodSeconds": 0, "containers": [container]}}
    return {
        "apiVersion": "kubeflow.org/v1",
        "kind": "TFJob",
        "metadata": {"name": name},
        "spec": {"tfReplicaSpecs": {"Worker": {"replicas": replicas, "template": template}}},
    }


def endless_job(name="endless"):
    # One long sleep would be a stall.
    return job(name, "import time; print('still going'); [time.sleep(1) for _ in range(600)]")


def loaded(source="t.yaml", **fields):
    declared = schema.TestDocument(kind="Test", name="t", job={}, **fields)
    return schema.Spec("t", Path(source), job("j"), (), declared)


def write(name, *documents):
    path = Path(name).absolute()
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_text(yaml.safe_dump_all(documents, sort_keys=False))
    return str(path)
