kind: Test
name: trainjob-completes-only-when-every-rank-has
tags: [outcome]
job: jobs/plain.yaml
manifests: [runtimes/probe.yaml]
patch: {spec: {trainer: {numNodes: 2}}}
steps:
  - exit: {replica: node-0, code: 0}
  - wait: [{replica: node-0, phase: Succeeded}, {job: {status: {jobsStatus: [{name: node, active: 1}]}}}]
  - hold: {condition: Succeeded, absent: true}
  - exit: {replica: node-1, code: 0}
expect:
  outcome: Succeeded
  objects:
    - {condition: Succeeded, match: {reason: AllJobsCompleted}}
    - job: {status: {jobsStatus: [{name: node, succeeded: 1}]}}
---
kind: Test
name: trainjob-fails-with-one-pod-and-stops-the-rest
tags: [outcome]
job: jobs/plain.yaml
manifests: [runtimes/probe.yaml]
patch: {spec: {trainer: {numNodes: 2}}}
steps:
  - wait: {replica: node-0, phase: Running}
  - exit: {replica: node-1, code: 1}
expect:
  outcome: Failed
  objects: [{condition: Failed, match: {reason: FailedJobs}}, {replica: node-0, phase: Running, absent: true}]
  never: [{replica: node-1, replaced: true}]
---
kind: Test
name: trainjob-replaces-a-failed-pod-within-the-backoff-limit
tags: [restarts]
variables: {policy: {torch: {}}, backoff_limit: 1, restart_policy: Never, jobset_restarts: 0}
job: jobs/plain.yaml
manifests: [runtimes/custom.yaml]
patch: {spec: {trainer: {numNodes: 2}}}
steps:
  - exit: {replica: node-1, code: 1}
  - wait: {replica: node-1, replaced: true, phase: Running}
  - exit: {replica: node-1, code: 0}
  - exit: {replica: node-0, code: 0}
expect:
  outcome: Succeeded
  never: [{replica: node-0, replaced: true}]
---
kind: Test
name: trainjob-restarts-a-container-in-place-under-OnFailure
tags: [restarts]
variables: {policy: {torch: {}}, backoff_limit: 3, restart_policy: OnFailure, jobset_restarts: 0}
job: jobs/plain.yaml
manifests: [runtimes/custom.yaml]
steps:
  - exit: {replica: node-0, code: 1}
  - wait: {replica: node-0, match: {status: {containerStatuses: [{restartCount: 1, state: {running: {}}}]}}}
  - exit: {replica: node-0, code: 0}
expect:
  outcome: Succeeded
  never: [{replica: node-0, replaced: true}]
---
kind: Test
name: trainjob-restarts-every-rank-until-the-jobset-runs-out-of-restarts
tags: [restarts]
variables: {policy: {torch: {}}, backoff_limit: 0, restart_policy: Never, jobset_restarts: 1}
job: jobs/plain.yaml
manifests: [runtimes/custom.yaml]
patch: {spec: {trainer: {numNodes: 2}}}
steps:
  - wait: {replica: node-0, phase: Running}
  - exit: {replica: node-1, code: 1}
  - wait:
      - {replica: node-0, phase: Running, match: &again {metadata: {labels: {jobset.sigs.k8s.io/restart-attempt: 1}}}}
      - {replica: node-1, phase: Running, match: *again}
  - exit: {replica: node-1, code: 1}
expect:
  outcome: Failed
  objects: [{condition: Failed, match: {reason: ReachedMaxRestarts}}]
---
kind: Test
name: trainjob-counts-an-evicted-pod-against-the-backoff-limit
tags: [restarts]
job: jobs/plain.yaml
manifests: [runtimes/probe.yaml]
steps:
  - evict: node-0
expect: {outcome: Failed}
---
kind: Test
name: trainjob-trains-only-after-its-initializer
tags: [outcome, initializers]
job: jobs/plain.yaml
manifests: [runtimes/with-initializer.yaml]
patch: {spec: {initializer: {dataset: {storageUri: "s3://examples/train"}}}}
steps:
  - wait:
      replica: dataset-initializer-0
      match: {spec: {containers: [{env: [{name: STORAGE_URI, value: "s3://examples/train"}]}]}}
  - exit: {replica: dataset-initializer-0, code: 0}
  - exit: {replica: node-0, code: 0}
expect:
  outcome: Succeeded
  order: [{replica: dataset-initializer-0, phase: Succeeded}, {replica: node-0}]
---
kind: Test
name: trainjob-fails-with-its-initializer-and-never-trains
tags: [outcome, initializers]
job: jobs/plain.yaml
manifests: [runtimes/with-initializer.yaml]
steps:
  - exit: {replica: dataset-initializer-0, code: 1}
expect:
  outcome: Failed
  never: [{replica: node-0}]
---
kind: Test
name: trainjob-stays-failed-when-its-jobset-is-deleted
tags: [outcome]
known_failures:
  - {operator: 'v2\.3\.0', reason: "Trainer v2.3.0 clears Failed and runs the job again (kubeflow/trainer#3737)"}
job: jobs/plain.yaml
manifests: [runtimes/probe.yaml]
steps:
  - exit: {replica: node-0, code: 1}
  - wait: {condition: Failed}
  - delete: {object: "jobset/${{job}}"}
  - hold: {condition: Failed}
expect:
  outcome: Failed
  never: [{replica: node-0, replaced: true}]
