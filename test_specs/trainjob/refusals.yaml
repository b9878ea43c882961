kind: Test
name: trainjob-with-${{case}}-is-refused
tags: [api, robust_controller]
parameters:
  - {case: a-missing-runtime, spec: {runtimeRef: {name: absent, kind: ClusterTrainingRuntime}}, says: absent}
  - {case: a-reserved-variable, spec: {trainer: {env: [{name: PET_NNODES, value: "9"}]}}, says: reserved}
  - {case: an-unknown-manager, spec: {managedBy: example.com/me}, says: ManagedBy must be}
  - {case: a-dataset-and-no-initializer, spec: {initializer: {dataset: {storageUri: "s3://a/b"}}}, says: dataset-initializer}
  - {case: a-patch-with-no-domain, spec: {runtimePatches: [{manager: me}]}, says: domain-prefixed}
lint: false
job: jobs/plain.yaml
manifests: [runtimes/idle.yaml]
patch: {spec: "${{spec}}"}
expect: {refused: "${{says}}"}
---
kind: Test
name: trainjob-${{field}}-cannot-change
tags: [api]
parameters:
  - {field: trainer, spec: {trainer: {numNodes: 3}}}
  - {field: runtime, spec: {runtimeRef: {name: another}}}
  - {field: manager, spec: {managedBy: kueue.x-k8s.io/multikueue}}
job: jobs/plain.yaml
manifests: [runtimes/idle.yaml]
patch: {spec: {suspend: true, managedBy: trainer.kubeflow.org/trainjob-controller}}
steps:
  - {patch: {spec: "${{spec}}"}, refused: immutable}
expect: {outcome: Unfinished}
---
kind: Test
name: trainjob-with-a-patch-for-an-unknown-job-is-refused
tags: [api, patches]
known_failures:
  - {operator: 'v2\.[34]\.0', reason: "Trainer v2.3.0 and v2.4.0 accept a patch for a replicated job that the runtime lacks"}
job: jobs/plain.yaml
manifests: [runtimes/idle.yaml]
patch:
  spec:
    suspend: true
    runtimePatches:
      - {manager: example.com/test, trainingRuntimeSpec: {template: {spec: {replicatedJobs: [{name: absent}]}}}}
expect: {refused: replicated job}
---
kind: Test
name: trainjob-with-a-negative-number-of-nodes-is-refused
tags: [api]
known_failures:
  - {operator: 'v2\.3\.0', reason: "Trainer v2.3.0 accepts any numNodes (kubeflow/trainer#3809)"}
lint: false
job: jobs/plain.yaml
manifests: [runtimes/idle.yaml]
patch: {spec: {trainer: {numNodes: -1}}}
expect: {refused: numNodes}
---
kind: Test
name: trainjob-with-a-name-too-long-for-its-pods-is-refused
tags: [api]
requires: [own-namespace]
known_failures:
  - {operator: 'v2\.3\.0', reason: "Trainer v2.3.0 accepts a name that JobSet then refuses, and only an event says so"}
lint: false
job: jobs/plain.yaml
manifests: [runtimes/idle.yaml]
patch: {metadata: {name: a-name-of-fifty-five-characters-is-too-long-for-its-pod}}
expect: {refused: name}
