kind: Test
name: trainjob-${{plugin}}-takes-every-patch-and-leaves-the-rest
tags: [plugins, patches]
variables: {pod_group: {}, resources: {}}
parameters:
  - {plugin: plain, policy: {numNodes: 2}}
  - {plugin: torch, policy: {numNodes: 2, torch: {}}}
  - {plugin: jax, policy: {jax: {}}}
  - {plugin: xgboost, policy: {xgboost: {}}}
  - {plugin: flux, policy: {flux: {}}}
job: jobs/suspended.yaml
manifests: [runtimes/furnished.yaml]
x-given: &given {labels: {shared: patch, new: patch}, annotations: {shared: patch, new: patch}}
x-merged: &merged
  labels: {kept: runtime, shared: patch, new: patch}
  annotations: {kept: runtime, shared: patch, new: patch}
x-affinity: &affinity
  nodeAffinity:
    requiredDuringSchedulingIgnoredDuringExecution: {nodeSelectorTerms: [{matchExpressions: [{key: a, operator: Exists}]}]}
patch:
  spec:
    trainer: {numNodes: 2}
    runtimePatches:
      - manager: example.com/test
        trainingRuntimeSpec:
          template:
            metadata: *given
            spec:
              replicatedJobs:
                - name: node
                  template:
                    metadata: *given
                    spec:
                      template:
                        metadata: *given
                        spec:
                          serviceAccountName: trainer
                          nodeSelector: {shared: patch, new: patch}
                          affinity: *affinity
                          tolerations: [{key: patch, operator: Exists}]
                          schedulingGates: [{name: example.com/gate}]
                          imagePullSecrets: [{name: patch}]
                          securityContext: {runAsUser: 9}
                          terminationGracePeriodSeconds: 0
                          volumes: [{name: scratch, emptyDir: {}}]
                          initContainers: [{name: prepare, env: [{name: NEW, value: patch}], volumeMounts: &mounts [{name: scratch, mountPath: /scratch}]}]
                          containers:
                            - {name: node, volumeMounts: *mounts, securityContext: {readOnlyRootFilesystem: true}}
                            - {name: sidecar, env: [{name: OWN, value: patch}]}
steps:
  - wait: {job: {status: {jobsStatus: [{name: node, suspended: 1}, {name: exporter, suspended: 2}]}}}
x-untouched: &untouched
  metadata: {labels: {new: null}, annotations: {new: null}}
  spec:
    template:
      metadata: {labels: {new: null}, annotations: {new: null}}
      spec: {serviceAccountName: null, affinity: null, schedulingGates: null, nodeSelector: {new: null}}
expect:
  outcome: Unfinished
  objects:
    - job: {spec: {runtimePatches: [{manager: example.com/test, time: {$regex: "Z$"}}]}}
    - {object: "jobset/${{job}}", match: {metadata: *merged}}
    - object: job.batch/${{job}}-node-0
      match:
        metadata: *merged
        spec:
          parallelism: 2
          backoffLimit: 4
          template:
            metadata: *merged
            spec:
              serviceAccountName: trainer
              nodeSelector: {kept: runtime, shared: patch, new: patch}
              affinity: *affinity
              tolerations: [{key: patch}]
              schedulingGates: [{name: example.com/gate}]
              imagePullSecrets: [{name: runtime}, {name: patch}]
              securityContext: {fsGroup: 7, runAsUser: 9}
              terminationGracePeriodSeconds: 0
              volumes: [{name: initializer}, {name: scratch}]
              initContainers:
                - {name: prepare, command: [prepare], env: [{name: OWN}, {name: NEW, value: patch}], volumeMounts: *mounts}
              containers:
                - name: node
                  env: [{name: KEPT, value: runtime}]
                  volumeMounts: [{name: initializer, mountPath: /workspace}, {name: scratch, mountPath: /scratch}]
                  securityContext: {runAsNonRoot: true, readOnlyRootFilesystem: true}
                - {name: sidecar, command: [watch], env: {$exactly: [{name: OWN, value: patch}]}, volumeMounts: null}
    - {object: "job.batch/${{job}}-exporter-0", match: *untouched}
    - {object: "job.batch/${{job}}-dataset-initializer-0", match: *untouched}
---
kind: Test
name: trainjob-patches-apply-in-order-and-keep-the-order-of-the-jobs
tags: [patches]
variables: {policy: {torch: {}}, pod_group: {}, resources: {}}
job: jobs/suspended.yaml
manifests: [runtimes/furnished.yaml]
patch:
  spec:
    runtimePatches:
      - manager: example.com/z-first
        time: "2020-01-01T00:00:00Z"
        trainingRuntimeSpec:
          template:
            metadata: {labels: {shared: first, first: first}}
            spec:
              replicatedJobs:
                - {name: exporter, template: {spec: {template: {spec: {nodeSelector: {pool: export}}}}}}
                - {name: node, template: {spec: {template: {spec: {nodeSelector: {shared: first, first: first}}}}}}
                - {name: dataset-initializer, template: {spec: {template: {spec: {nodeSelector: {pool: data}}}}}}
      - {manager: example.com/empty}
      - {manager: example.com/only-metadata, trainingRuntimeSpec: {template: {metadata: {annotations: {new: alone}}}}}
      - manager: example.com/a-last
        trainingRuntimeSpec:
          template:
            metadata: {labels: {shared: last}}
            spec: {replicatedJobs: [{name: node, template: {spec: {template: {spec: {nodeSelector: {shared: last}}}}}}]}
steps:
  - wait: {job: {status: {jobsStatus: [{name: node, suspended: 1}, {name: exporter, suspended: 2}]}}}
expect:
  outcome: Unfinished
  objects:
    - job: {spec: {runtimePatches: [{manager: example.com/z-first, time: "2020-01-01T00:00:00Z"}]}}
    - object: jobset/${{job}}
      match:
        metadata: {labels: {kept: runtime, first: first, shared: last}, annotations: {kept: runtime, new: alone}}
        # A job may depend only on one before it.
        spec: {replicatedJobs: {$regex: '"dataset-initializer".*"model-initializer".*"runtime-command".*"export"'}}
    - object: job.batch/${{job}}-node-0
      match: {spec: {template: {spec: {nodeSelector: {kept: runtime, first: first, shared: last, pool: null}}}}}
    - {object: "job.batch/${{job}}-exporter-0", match: {spec: {template: {spec: {nodeSelector: {pool: export}}}}}}
    - {object: "job.batch/${{job}}-dataset-initializer-0", match: {spec: {template: {spec: {nodeSelector: {pool: data}}}}}}
---
kind: Test
name: trainjob-patch-labels-a-jobset-whose-runtime-has-no-labels
tags: [patches]
job: jobs/suspended.yaml
manifests: [runtimes/idle.yaml]
x-metadata: &metadata {labels: {new: patch}, annotations: {new: patch}}
patch: {spec: {runtimePatches: [{manager: example.com/test, trainingRuntimeSpec: {template: {metadata: *metadata}}}]}}
steps:
  - wait: {job: {status: {jobsStatus: [{name: node, suspended: 1}]}}}
expect:
  outcome: Unfinished
  objects: [{object: "jobset/${{job}}", match: {metadata: *metadata}}]
---
kind: Test
name: trainjob-${{plugin}}-is-admitted-and-moved-in-single-writes
description: A queue resumes a job and places it in one write.
tags: [plugins, patches, suspension]
variables: {mpi: {runLauncherAsNode: true}, network: {}, pod_group: {}, resources: {}}
parameters:
  - {plugin: torch, runtime: furnished, policy: {torch: {}}}
  - {plugin: jax, runtime: furnished, policy: {jax: {}}}
  - {plugin: flux, runtime: furnished, policy: {flux: {}}}
  - {plugin: mpi, runtime: mpi}
job: jobs/suspended.yaml
manifests: ["runtimes/${{runtime}}.yaml"]
patch: {spec: {trainer: {numNodes: 1}}}
x-first: &first
  metadata: {labels: {flavour: first}, annotations: {flavour: first}}
  spec: {nodeSelector: {first: pool}, tolerations: [{key: first, operator: Exists}]}
x-second: &second {metadata: {labels: {flavour: second}, annotations: {flavour: second}}, spec: {nodeSelector: {second: pool}}}
x-at-rest: &at-rest {job: {status: {jobsStatus: {$not: [{active: {$not: 0}}]}}}}
steps:
  - wait: {job: {status: {jobsStatus: [{name: node, suspended: 1}]}}}
  - patch:
      spec:
        suspend: false
        runtimePatches:
          - manager: example.com/queue
            trainingRuntimeSpec: {template: {spec: {replicatedJobs: [{name: node, template: {spec: {template: *first}}}]}}}
  - wait: [{replica: node-0, match: *first}, {job: {status: {jobsStatus: [{name: node, active: 1}]}}}]
  - suspend: true
  - wait: [{condition: Suspended}, {pods: []}, *at-rest]
  - patch:
      spec:
        suspend: false
        runtimePatches:
          - manager: example.com/queue
            trainingRuntimeSpec:
              template:
                spec: {replicatedJobs: [{name: node, template: {spec: {template: *second}}}]}
  - wait:
      - {replica: node-0, match: *second}
      - {condition: Suspended, match: {status: "False", reason: Resumed}}
expect:
  outcome: Unfinished
  objects:
    - object: jobset/${{job}}
      match: {spec: {suspend: false, replicatedJobs: [{name: node, template: {spec: {template: {spec: {nodeSelector: {first: null}}}}}}]}}
  never: [{event: TrainJobResourcesCreationFailed}]
---
kind: Test
name: trainjob-is-suspended-and-unplaced-in-one-write
description: A queue evicts a job in this way. Its pods are held back, so that no Job is active.
tags: [patches, suspension]
job: jobs/suspended.yaml
manifests: [runtimes/idle.yaml, {apiVersion: v1, kind: ResourceQuota, metadata: {name: no-pods}, spec: {hard: {pods: "0"}}}]
requires: [own-namespace]
tolerates: [pod-creation-rejected]
patch:
  spec:
    runtimePatches:
      - {manager: example.com/queue, trainingRuntimeSpec: {template: {metadata: {labels: {admitted: "yes"}}}}}
steps:
  - wait: [{object: resourcequota/no-pods, match: {status: {hard: {pods: 0}}}}, {condition: Suspended}]
  - suspend: false
  - wait: {job: {status: {jobsStatus: [{name: node, suspended: 0}]}}}
  - patch: {spec: {suspend: true, runtimePatches: [{manager: example.com/queue}]}}
  - wait: [{condition: Suspended}, {job: {status: {jobsStatus: [{name: node, suspended: 1}]}}}]
expect:
  outcome: Unfinished
  objects: [{object: "jobset/${{job}}", match: {metadata: {labels: {admitted: null}}, spec: {suspend: true}}}]
---
kind: Test
name: trainjob-patch-has-the-time-of-its-last-change
tags: [patches]
job: jobs/suspended.yaml
manifests: [runtimes/idle.yaml]
x-then: &then "2020-01-01T00:00:00Z"
x-same: &same {template: {metadata: {labels: {a: same}}}}
patch:
  spec:
    runtimePatches:
      - {manager: example.com/same, time: *then, trainingRuntimeSpec: *same}
      - {manager: example.com/changed, time: *then, trainingRuntimeSpec: {template: {metadata: {labels: {b: old}}}}}
steps:
  - wait: {job: {status: {jobsStatus: [{name: node, suspended: 1}]}}}
  - patch:
      spec:
        runtimePatches:
          - {manager: example.com/same, trainingRuntimeSpec: *same}
          - {manager: example.com/changed, time: *then, trainingRuntimeSpec: {template: {metadata: {labels: {b: new}}}}}
          - {manager: example.com/added}
          - {manager: example.com/dated, time: *then}
x-now: &now {$regex: '^20(2[1-9]|[3-9])'}
expect:
  outcome: Unfinished
  objects:
    - job:
        spec:
          runtimePatches:
            - {manager: example.com/same, time: *then}
            - {manager: example.com/changed, time: *now}
            - {manager: example.com/added, time: *now}
            - {manager: example.com/dated, time: *then}
    - {object: "jobset/${{job}}", match: {metadata: {labels: {a: same, b: new}}}}
---
kind: Test
name: trainjob-patches-cannot-change-while-a-job-is-active
tags: [api, patches]
job: jobs/plain.yaml
manifests: [runtimes/idle.yaml]
steps:
  - wait: {job: {status: {jobsStatus: [{name: node, active: 1}]}}}
  - {patch: {spec: {suspend: true, runtimePatches: [{manager: example.com/test}]}}, refused: still active}
  - patch: {metadata: {labels: {other: change}}}
expect: {outcome: Unfinished}
---
kind: Test
name: trainjob-patch-of-${{field}}-cannot-change
tags: [api, patches]
parameters:
  - {field: the-service-account, old: {serviceAccountName: a}, new: {serviceAccountName: b}}
  - {field: volumes, old: {volumes: [{name: a, emptyDir: {}}]}, new: {volumes: [{name: b, emptyDir: {}}]}}
  - {field: containers, old: {containers: [{name: node}]}, new: {containers: [{name: node, securityContext: {runAsUser: 1}}]}}
  - {field: pull-secrets, old: {imagePullSecrets: [{name: a}]}, new: {imagePullSecrets: [{name: b}]}}
  - {field: the-security-context, old: {securityContext: {runAsUser: 1}}, new: {securityContext: {runAsUser: 2}}}
  - {field: the-grace-period, old: {terminationGracePeriodSeconds: 1}, new: {terminationGracePeriodSeconds: 2}}
job: jobs/suspended.yaml
manifests: [runtimes/idle.yaml]
patch:
  spec:
    runtimePatches:
      - manager: example.com/test
        trainingRuntimeSpec: {template: {spec: {replicatedJobs: [{name: node, template: {spec: {template: {spec: "${{old}}"}}}}]}}}
steps:
  - refused: immutable
    patch:
      spec:
        runtimePatches:
          - manager: example.com/test
            trainingRuntimeSpec: {template: {spec: {replicatedJobs: [{name: node, template: {spec: {template: {spec: "${{new}}"}}}}]}}}
expect: {outcome: Unfinished}
