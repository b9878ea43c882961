kind: Test
name: trainjob-on-a-${{kind}}-${{case}}
tags: [runtimes]
x-local: &local {kind: TrainingRuntime}
x-cluster: &cluster {kind: ClusterTrainingRuntime}
x-edit: &edit {case: resumes-as-it-began, patch: {spec: {mlPolicy: {numNodes: 5}}}}
x-finalizer: &finalizer {case: clears-an-old-finalizer, patch: {metadata: {finalizers: [trainer.kubeflow.org/resource-in-use]}}}
parameters: [{<<: [*local, *edit]}, {<<: [*cluster, *edit]}, {<<: [*local, *finalizer]}, {<<: [*cluster, *finalizer]}]
job: jobs/suspended.yaml
manifests: [runtimes/either.yaml]
patch: {spec: {runtimeRef: {kind: "${{kind}}", name: "${{namespace}}-${{job}}"}}}
x-runtime: &runtime "${{kind}}/${{namespace}}-${{job}}"
steps:
  - wait:
      - job: {status: {jobsStatus: [{name: node, suspended: 1}]}}
      - object: configmap/${{job}}-runtime-snapshot
        match: {metadata: {ownerReferences: [{kind: TrainJob, controller: true}]}, data: {runtime: {$regex: "kind: ${{kind}}"}}}
  - {patch: "${{patch}}", object: *runtime}
  - suspend: false
  - wait: {pods: [node-0, node-1]}
expect:
  outcome: Unfinished
  objects:
    - {object: "job.batch/${{job}}-node-0", match: {spec: {completions: 2}}}
    - {object: *runtime, match: {metadata: {finalizers: []}}}
---
kind: Test
name: trainjob-outlives-its-${{kind}}
tags: [runtimes]
parameters: [{kind: TrainingRuntime}, {kind: ClusterTrainingRuntime}]
played: true
job: jobs/plain.yaml
manifests: [runtimes/either.yaml]
patch: {spec: {runtimeRef: {kind: "${{kind}}", name: "${{namespace}}-${{job}}"}}}
steps:
  - play: {start: node-0}
  - delete: {object: "${{kind}}/${{namespace}}-${{job}}"}
  - wait: {object: "${{kind}}/${{namespace}}-${{job}}", absent: true}
  - play: {exit: node-0, code: 0}
expect:
  outcome: Succeeded
  never: [{event: TrainJobResourcesCreationFailed}]
---
kind: Test
name: trainjob-does-not-take-a-${{kind}}-for-a-${{named}}
tags: [runtimes, api]
parameters: [{kind: TrainingRuntime, named: ClusterTrainingRuntime}, {kind: ClusterTrainingRuntime, named: TrainingRuntime}]
lint: false
job: jobs/suspended.yaml
manifests: [runtimes/either.yaml]
patch: {spec: {runtimeRef: {kind: "${{named}}", name: "${{namespace}}-${{job}}"}}}
expect: {refused: not found}
---
kind: Test
name: trainjob-cluster-runtime-cannot-be-given-${{case}}
tags: [runtimes, api]
variables: {kind: ClusterTrainingRuntime}
x-step: &step {replicas: 1, container: node, step: trainer}
parameters:
  - {<<: *step, case: two-trainers, replicas: 2, says: must be 1}
  - {<<: *step, case: a-trainer-with-no-node, container: other, says: required container}
  - {<<: *step, case: two-model-initializers, step: model-initializer, container: model-initializer, replicas: 2, says: must be 1}
  - {<<: *step, case: a-misnamed-dataset-initializer, step: dataset-initializer, says: required container}
job: jobs/suspended.yaml
manifests: [runtimes/either.yaml]
patch: {spec: {runtimeRef: {kind: "${{kind}}", name: "${{namespace}}-${{job}}"}}}
steps:
  - object: ${{kind}}/${{namespace}}-${{job}}
    refused: ${{says}}
    patch:
      spec:
        template:
          spec:
            replicatedJobs:
              - name: node
                replicas: ${{replicas}}
                template:
                  metadata: {labels: {trainer.kubeflow.org/trainjob-ancestor-step: "${{step}}"}}
                  spec: {template: {spec: {containers: [{name: "${{container}}", image: "builtin:probe"}]}}}
expect: {outcome: Unfinished}
---
kind: Test
name: trainjob-runtime-cannot-be-given-${{case}}
tags: [runtimes, api]
parameters:
  - {case: mpi-beside-torch, policy: {mpi: {}}, says: Only one}
  - {case: jax-beside-torch, policy: {jax: {}}, says: Only one}
  - {case: xgboost-beside-torch, policy: {xgboost: {}}, says: Only one}
  - {case: flux-beside-torch, policy: {flux: {}}, says: Only one}
  - {case: an-unknown-mpi, policy: {torch: null, mpi: {mpiImplementation: Other}}, says: mpiImplementation}
  - {case: flux-with-no-processes, policy: {torch: null, flux: {numProcPerNode: 0}}, says: "(?i)numProcPerNode"}
  - {case: the-node-as-a-target, policy: {torch: {envInjection: {targets: [{jobName: node, containerNames: [node]}]}}}, says: containerNames}
job: jobs/suspended.yaml
manifests: [runtimes/idle.yaml]
steps:
  - {patch: {spec: {mlPolicy: "${{policy}}"}}, object: trainingruntime/probe, refused: "${{says}}"}
expect: {outcome: Unfinished}
---
kind: Test
name: trainjob-does-not-use-a-snapshot-that-is-not-its-own
tags: [runtimes]
requires: [own-namespace]
tolerates: [pod-creation-rejected]
job: jobs/suspended.yaml
manifests:
  - runtimes/idle.yaml
  - apiVersion: v1
    kind: ConfigMap
    metadata: {name: "${{job}}-runtime-snapshot"}
    data:
      runtime: |
        apiVersion: trainer.kubeflow.org/v1alpha1
        kind: TrainingRuntime
        metadata: {name: probe}
steps:
  - wait: {event: TrainJobResourcesCreationFailed, match: {type: Warning, message: {$regex: owned by another}}}
expect:
  outcome: Unfinished
  objects: [{object: "jobset/${{job}}", absent: true}]
