kind: Test
name: the-crd-has-a-status-subresource-and-no-scale
tags: [api]
requires: [own-namespace]
job: jobs/idle.yaml
steps:
  - wait: {condition: Created}
expect:
  outcome: Unfinished
  objects:
    - object: customresourcedefinition.apiextensions.k8s.io/tfjobs.kubeflow.org
      match:
        spec:
          scope: Namespaced
          names: {kind: TFJob, plural: tfjobs}
          versions:
            - name: v1
              storage: true
              subresources: {status: {}, scale: null}
              additionalPrinterColumns: [{name: State, jsonPath: ".status.conditions[-1:].type"}]
---
kind: Test
name: a-user-cannot-write-the-status
tags: [api]
job: jobs/idle.yaml
steps:
  - wait: {condition: Created}
  - patch: {metadata: {annotations: {forged: "yes"}}, status: {completionTime: "2020-01-01T00:00:00Z"}}
  - wait: {job: {metadata: {annotations: {forged: "yes"}}}}
expect:
  outcome: Unfinished
  never: [{job: {status: {completionTime: {$not: null}}}}]
---
kind: Test
name: a-role-defaults-to-one-replica-that-never-restarts
tags: [api]
job: jobs/idle.yaml
steps:
  - wait: {condition: Created}
expect:
  outcome: Unfinished
  objects:
    - pods: [worker-0]
    - {replica: worker-0, match: {spec: {restartPolicy: Never}}}
---
kind: Test
name: defaults-are-not-written-back
description: Only the schema's own default appears, and the job gets no finalizer.
tags: [api]
job: jobs/idle.yaml
patch: {spec: {runPolicy: {backoffLimit: 3}}}
steps:
  - wait: [{condition: Created}, {replica: worker-0}]
expect:
  outcome: Unfinished
  objects:
    - job:
        metadata: {finalizers: null, generation: 1}
        spec:
          runPolicy: {$exactly: {backoffLimit: 3, suspend: false}}
          successPolicy: null
          tfReplicaSpecs: {Worker: {replicas: null, restartPolicy: null}}
---
kind: Test
name: roles-match-in-any-case
tags: [api]
job: jobs/idle.yaml
roles: {worker: 1, ps: 1}
steps:
  - wait: {condition: Created}
expect:
  outcome: Unfinished
  objects:
    - pods: [ps-0, worker-0]
    - job: {status: {replicaStatuses: {$exactly: {PS: {}, Worker: {}}}}}
---
kind: Test
name: the-schema-refuses-${{what}}
tags: [api, refusal]
parameters:
  - what: a-spec-without-roles
    spec: {tfReplicaSpecs: null, successPolicy: AllWorkers}
    message: "spec.tfReplicaSpecs: Required value"
  - what: a-count-that-is-text
    spec: {tfReplicaSpecs: {Worker: {replicas: two}}}
    message: replicas.*must be of type integer
  - what: a-pod-without-containers
    spec: {tfReplicaSpecs: {Worker: {template: {spec: {containers: null}}}}}
    message: "containers: Required value"
  - what: a-container-without-a-name
    spec: {tfReplicaSpecs: {Worker: {template: {spec: {containers: [{image: builtin:probe}]}}}}}
    message: 'containers\[0\].name: Required value'
  - what: a-policy-outside-run-policy
    spec: {cleanPodPolicy: All}
    message: unknown field "spec.cleanPodPolicy"
lint: false
job: jobs/idle.yaml
patch: {spec: "${{spec}}"}
expect: {refused: "${{message}}"}
---
kind: Test
name: the-webhook-refuses-a-name-${{what}}
tags: [api, refusal]
requires: [own-namespace]
parameters:
  - {what: with-a-leading-digit, name: 1st}
  - {what: with-a-dot, name: a.b}
  - {what: of-64-characters, name: a123456789b123456789c123456789d123456789e123456789f123456789g123}
lint: false
job: jobs/idle.yaml
patch: {metadata: {name: "${{name}}"}}
expect: {refused: "denied the request.*metadata.name.*should match"}
---
kind: Test
name: the-webhook-refuses-${{what}}
tags: [api, refusal]
parameters:
  - what: a-job-without-a-spec
    spec: null
    message: spec.tfReplicaSpecs.*must be required
  - what: a-role-without-containers
    spec: {tfReplicaSpecs: {Worker: {template: {spec: {containers: []}}}}}
    message: 'spec.tfReplicaSpecs\[Worker\].template.spec.containers.*must be specified'
  - what: a-role-without-a-tensorflow-container
    spec: {tfReplicaSpecs: {PS: {template: {spec: {containers: [{name: main, image: builtin:probe}]}}}}}
    message: '\[PS\].*must have at least one container with name tensorflow'
  - what: a-container-without-an-image
    spec: {tfReplicaSpecs: {Worker: {template: {spec: {containers: [{name: sidecar}]}}}}}
    message: 'containers\[1\].image.*must be required'
  - what: an-unknown-manager
    spec: {runPolicy: {managedBy: example.com/other}}
    message: spec.runPolicy.managedBy.*Unsupported value
  - what: an-empty-manager
    spec: {runPolicy: {managedBy: ""}}
    message: spec.runPolicy.managedBy.*Unsupported value
lint: false
job: jobs/idle.yaml
patch: {spec: "${{spec}}"}
expect: {refused: "denied the request.*${{message}}"}
---
kind: Test
name: the-webhook-refuses-a-chief-beside-a-master
tags: [api, refusal]
lint: false
job: jobs/idle.yaml
roles: {Chief: 1, Master: 1}
expect: {refused: must not have more than 1 Chief or Master role}
---
kind: Test
name: the-webhook-reports-every-problem-at-once
tags: [api, refusal]
lint: false
job: jobs/idle.yaml
roles: {Chief: 1, Master: 1}
patch: {spec: {runPolicy: {managedBy: example.com/other}}}
expect: {refused: "^(?=.*Chief or Master)(?=.*Unsupported value)"}
---
kind: Test
name: the-webhook-checks-updates-too
tags: [api, refusal]
job: jobs/idle.yaml
steps:
  - wait: {condition: Created}
  - patch: {spec: {tfReplicaSpecs: {Worker: {template: {spec: {containers: [{name: main, image: builtin:probe}]}}}}}}
    refused: must have at least one container with name tensorflow
expect: {outcome: Unfinished}
---
kind: Test
name: the-manager-cannot-be-${{how}}
tags: [api, refusal]
parameters:
  - {how: added, from: null, to: kubeflow.org/training-operator}
  - {how: changed, from: kubeflow.org/training-operator, to: kueue.x-k8s.io/multikueue}
  - {how: removed, from: kubeflow.org/training-operator, to: null}
job: jobs/idle.yaml
patch: {spec: {runPolicy: {managedBy: "${{from}}"}}}
steps:
  - patch: {spec: {runPolicy: {managedBy: "${{to}}"}}}
    refused: spec.runPolicy.managedBy.*field is immutable
expect: {outcome: Unfinished}
---
kind: Test
name: the-queue-cannot-be-changed
tags: [api, refusal]
job: jobs/idle.yaml
patch: {spec: {runPolicy: {schedulingPolicy: {queue: first}}}}
steps:
  - patch: {spec: {runPolicy: {schedulingPolicy: {queue: second}}}}
    refused: queue.*immutable
expect: {outcome: Unfinished}
