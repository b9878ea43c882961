kind: Test
name: trainjob-${{plugin}}-refuses-the-variable-${{variable}}
tags: [api, plugins]
variables: {mpi: {}, network: {}, pod_group: {}, resources: {}}
x-torch: &torch {plugin: torch, runtime: furnished, policy: {torch: {}}}
x-xgboost: &xgboost {plugin: xgboost, runtime: furnished, policy: {xgboost: {}}}
x-mpi: &mpi {plugin: mpi, runtime: mpi}
parameters:
  - {<<: *torch, variable: PET_NPROC_PER_NODE}
  - {<<: *torch, variable: PET_NODE_RANK}
  - {<<: *torch, variable: PET_MASTER_ADDR}
  - {<<: *torch, variable: PET_MASTER_PORT}
  - {<<: *xgboost, variable: DMLC_TRACKER_URI}
  - {<<: *xgboost, variable: DMLC_TRACKER_PORT}
  - {<<: *xgboost, variable: DMLC_TASK_ID}
  - {<<: *xgboost, variable: DMLC_NUM_WORKER}
  - {<<: *mpi, variable: OMPI_MCA_orte_default_hostfile}
  - {<<: *mpi, variable: OMPI_MCA_plm_rsh_args}
  - {<<: *mpi, variable: OMPI_MCA_orte_keep_fqdn_hostnames}
  - {<<: *mpi, variable: OMPI_MCA_orte_set_default_slots}
lint: false
job: jobs/suspended.yaml
manifests: ["runtimes/${{runtime}}.yaml"]
patch: {spec: {trainer: {env: [{name: HARMLESS, value: "1"}, {name: "${{variable}}", value: "1"}]}}}
expect: {refused: "reserved.*${{variable}}|${{variable}} is reserved"}
---
kind: Test
name: trainjob-${{plugin}}-takes-the-variables-that-others-reserve
tags: [api, plugins]
variables: {pod_group: {}, resources: {}}
x-torch: &torch {name: PET_NNODES, value: "9"}
x-xgboost: &xgboost {name: DMLC_TASK_ID, value: "9"}
x-mpi: &mpi {name: OMPI_MCA_plm_rsh_args, value: "9"}
parameters:
  - {plugin: plain, policy: {numNodes: 1}, env: [*torch, *xgboost, *mpi]}
  - {plugin: torch, policy: {torch: {}}, env: [*xgboost, *mpi, {name: PET_MAX_RESTARTS, value: "9"}]}
job: jobs/suspended.yaml
manifests: [runtimes/furnished.yaml]
patch: {spec: {trainer: {env: "${{env}}"}}}
steps:
  - wait: {job: {status: {jobsStatus: [{name: node, suspended: 1}]}}}
expect:
  outcome: Unfinished
  objects: [{object: "job.batch/${{job}}-node-0", match: {spec: {template: {spec: {containers: [{env: "${{env}}"}]}}}}}]
---
kind: Test
name: trainjob-that-has-${{case}}-is-refused
tags: [api]
variables: {pod_group: {}, resources: {}}
x-torch: &torch {runtime: furnished, policy: {torch: {}}}
parameters:
  - {<<: *torch, case: a-missing-local-runtime, spec: {runtimeRef: {name: absent}}, says: absent}
  - {<<: *torch, case: a-runtime-of-an-unknown-kind, spec: {runtimeRef: {kind: Other}}, says: unsupported runtime}
  - {<<: *torch, case: a-runtime-of-an-unknown-group, spec: {runtimeRef: {apiGroup: example.com}}, says: unsupported runtime}
  - {<<: *torch, case: a-runtime-with-no-name, spec: {runtimeRef: {name: ""}}, says: runtimeRef.name}
  - {<<: *torch, case: a-dataset-with-no-scheme, spec: {initializer: {dataset: {storageUri: bucket/files}}}, says: storageUri}
  - {<<: *torch, case: a-model-with-no-scheme, spec: {initializer: {model: {storageUri: bucket/files}}}, says: storageUri}
  - {<<: *torch, case: a-negative-deadline, spec: {activeDeadlineSeconds: -1}, says: activeDeadlineSeconds}
  - {<<: *torch, case: a-variable-twice, spec: {trainer: {env: [{name: A}, {name: A}]}}, says: "[Dd]uplicate"}
  - {<<: *torch, case: two-patches-of-one-manager, spec: {runtimePatches: [{manager: a.com/b}, {manager: a.com/b}]}, says: "[Dd]uplicate"}
  - {case: a-model-and-no-initializer, runtime: idle, spec: {initializer: {model: {storageUri: "s3://a/b"}}}, says: model-initializer}
  - {case: flux-and-no-processes, runtime: furnished, policy: {flux: {}}, spec: {trainer: {numNodes: 1, numProcPerNode: 0}}, says: numProcPerNode}
  - case: torch-variables-for-a-missing-container
    runtime: furnished
    policy: {torch: {envInjection: {targets: [{jobName: node, containerNames: [absent]}]}}}
    spec: {trainer: {}}
    says: envInjection
lint: false
job: jobs/suspended.yaml
manifests: ["runtimes/${{runtime}}.yaml"]
patch: {spec: "${{spec}}"}
expect: {refused: "${{says}}"}
---
kind: Test
name: trainjob-named-${{case}}-is-refused
tags: [api]
requires: [own-namespace]
parameters:
  - {case: with-a-dot, name: a.b}
  - {case: with-a-leading-digit, name: 1a}
  - {case: with-64-characters, name: a-name-of-sixty-four-characters-is-one-more-than-a-label-may-hold}
lint: false
job: jobs/suspended.yaml
manifests: [runtimes/idle.yaml]
patch: {metadata: {name: "${{name}}"}}
expect: {refused: metadata.name}
---
kind: Test
name: trainjob-that-patches-the-variables-of-${{role}}-is-refused
tags: [api, patches]
variables: {policy: {torch: {}}, pod_group: {}, resources: {}}
parameters: [{role: node}, {role: dataset-initializer}, {role: model-initializer}]
job: jobs/suspended.yaml
manifests: [runtimes/furnished.yaml]
x-pod: &pod {spec: {containers: [{name: "${{role}}", env: [{name: A, value: b}]}]}}
patch:
  spec:
    runtimePatches:
      - manager: example.com/test
        trainingRuntimeSpec: {template: {spec: {replicatedJobs: [{name: "${{role}}", template: {spec: {template: *pod}}}]}}}
expect: {refused: must not have envs}
---
kind: Test
name: trainjob-whose-${{role}}-initializer-has-no-volume-is-refused
tags: [api, initializers]
parameters: [{role: dataset}, {role: model}]
job: jobs/suspended.yaml
manifests:
  - apiVersion: trainer.kubeflow.org/v1alpha1
    kind: TrainingRuntime
    metadata: {name: probe}
    spec:
      template:
        spec:
          replicatedJobs:
            - name: ${{role}}-initializer
              template: {spec: {template: {spec: {containers: [{name: "${{role}}-initializer", image: "builtin:probe"}]}}}}
patch: {spec: {initializer: {"${{role}}": {storageUri: "s3://a/b"}}}}
expect: {refused: volumeMount}
---
kind: Test
name: trainjob-mpi-with-two-nodes-and-no-launcher-is-refused
tags: [api, mpi]
variables: {policy: {mpi: {runLauncherAsNode: true}}, pod_group: {}, resources: {}}
job: jobs/suspended.yaml
manifests: [runtimes/furnished.yaml]
patch: {spec: {trainer: {numNodes: 2}}}
expect: {refused: runLauncherAsNode}
---
kind: Test
name: trainjob-keeps-its-${{field}}
tags: [api]
variables: {policy: {torch: {}}, pod_group: {}, resources: {}}
parameters:
  - {field: initializer, spec: {initializer: {dataset: {storageUri: "s3://c/d"}}}}
  - {field: deadline, spec: {activeDeadlineSeconds: 7200}}
  - {field: default-manager, spec: {managedBy: kueue.x-k8s.io/multikueue}}
job: jobs/suspended.yaml
manifests: [runtimes/furnished.yaml]
patch: {spec: {activeDeadlineSeconds: 3600, initializer: {dataset: {storageUri: "s3://a/b"}}}}
steps:
  - {patch: {spec: "${{spec}}"}, refused: immutable}
expect: {outcome: Unfinished}
