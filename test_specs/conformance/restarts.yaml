kind: Test
name: under-${{policy}}-code-${{code}}-restarts-the-container-in-place
tags: [restarts]
parameters:
  - {policy: OnFailure, code: 1}
  - {policy: Always, code: 1}
  - {policy: Always, code: 0}
job: jobs/probe.yaml
roles: {Worker: {restartPolicy: "${{policy}}"}}
steps:
  - wait: {condition: Running}
  - exit: {replica: worker-0, code: "${{code}}"}
  - wait: {replica: worker-0, match: {status: {containerStatuses: [{restartCount: 1, state: {running: {}}}]}}}
expect:
  outcome: Unfinished
  objects: [{condition: Running}]
  never: [{replica: worker-0, replaced: true}, {condition: Restarting}]
---
kind: Test
name: under-${{policy}}-code-0-succeeds
tags: [restarts]
parameters: [{policy: OnFailure}, {policy: ExitCode}]
job: jobs/probe.yaml
roles: {Worker: {restartPolicy: "${{policy}}"}}
steps:
  - exit: {replica: worker-0, code: 0}
expect:
  outcome: Succeeded
  objects: [{replica: worker-0, replaced: false, match: {status: {containerStatuses: [{restartCount: 0}]}}}]
---
kind: Test
name: under-OnFailure-a-pod-that-fails-whole-is-replaced
description: The pod's own deadline stands in for an eviction.
tags: [restarts]
tolerates: [undetermined]
job: jobs/probe.yaml
roles: {Worker: {restartPolicy: OnFailure}}
steps:
  - wait: {replica: worker-0, phase: Running}
  - {patch: {spec: {activeDeadlineSeconds: 1}}, replica: worker-0}
  - wait: {replica: worker-0, replaced: true}
expect:
  outcome: Unfinished
  never: [{condition: Failed}]
---
kind: Test
name: retryable-exit-code-${{code}}-replaces-the-pod
tags: [restarts]
parameters: [{code: 128}, {code: 137}, {code: 255}]
job: jobs/probe.yaml
roles: {Worker: {restartPolicy: ExitCode}}
steps:
  - exit: {replica: worker-0, code: "${{code}}"}
  - wait: {replica: worker-0, replaced: true, match: {metadata: {name: "${{job}}-worker-0"}}}
  - exit: {replica: worker-0, code: 0}
expect:
  outcome: Succeeded
  never: [{condition: Failed}]
  objects: [{event: TFJobRestarting, match: {type: Warning}}]
---
kind: Test
name: a-replaced-ps-leaves-the-workers-alone
tags: [restarts]
job: jobs/probe.yaml
roles: {PS: {restartPolicy: ExitCode}, Worker: 1}
steps:
  - wait: {condition: Running}
  - exit: {replica: ps-0, code: 130}
  - wait: [{replica: ps-0, replaced: true, phase: Running}, {condition: Running}]
expect:
  outcome: Unfinished
  never: [{replica: worker-0, replaced: true}, {service: ps-0, replaced: true}]
---
kind: Test
name: permanent-exit-code-${{code}}-fails-the-job${{suffix}}
tags: [restarts]
parameters:
  - {code: 1, dynamic: false, suffix: ""}
  - {code: 127, dynamic: false, suffix: ""}
  - {code: 2, dynamic: true, suffix: -with-dynamic-workers}
job: jobs/probe.yaml
roles: {Worker: {restartPolicy: ExitCode}}
patch: {spec: {enableDynamicWorker: "${{dynamic}}"}}
steps:
  - exit: {replica: worker-0, code: "${{code}}"}
expect:
  outcome: Failed
  never: [{replica: worker-0, replaced: true}]
  objects:
    - {condition: Failed, match: {reason: TFJobFailed}}
---
kind: Test
name: backoff-limit-${{limit}}-is-reached-by-one-restart
tags: [restarts, limits, run-policy]
parameters: [{limit: 0}, {limit: 1}]
job: jobs/probe.yaml
roles: {Worker: {restartPolicy: OnFailure}}
patch: {spec: {runPolicy: {backoffLimit: "${{limit}}"}}}
steps:
  - wait: {condition: Running}
  - exit: {replica: worker-0, code: 1}
expect:
  outcome: Failed
  objects:
    - condition: Failed
      match:
        reason: "${{job_kind}}Failed"
        message: {$regex: (?i)backoff}
    - job: {status: {completionTime: {$not: null}}}
---
kind: Test
name: the-backoff-limit-sums-restarts-over-pods
tags: [restarts, limits]
job: jobs/probe.yaml
roles: {PS: {restartPolicy: Always}, Worker: {restartPolicy: OnFailure}}
patch: {spec: {runPolicy: {backoffLimit: 2}}}
steps:
  - exit: {replica: ps-0, code: 1}
  - wait: {replica: ps-0, match: {status: {containerStatuses: [{restartCount: 1}]}}}
  - hold: {condition: Failed, absent: true}
  - exit: {replica: worker-0, code: 1}
expect:
  outcome: Failed
  objects: [{condition: Failed, match: {message: {$regex: (?i)backoff}}}]
---
kind: Test
name: a-job-past-its-deadline-fails-and-keeps-its-pods
description: Time spent Pending counts. The job is touched, for operators that set no timer.
tags: [limits, run-policy]
job: jobs/idle.yaml
patch: {spec: {runPolicy: {activeDeadlineSeconds: 2}}}
steps:
  - wait: {job: {status: {startTime: {$not: null}}}}
  - {hold: {job: {}}, for: 2}
  - patch: {metadata: {annotations: {touched: "yes"}}}
  - wait: {condition: Failed}
  - hold: {pods: [worker-0]}
expect:
  outcome: Failed
  objects:
    - condition: Failed
      match:
        reason: "${{job_kind}}Failed"
        message: {$regex: (?i)deadline}
---
kind: Test
name: a-deadline-is-noticed-on-time
tags: [limits, run-policy]
known_failures:
  - operator: 'v1\.9\.4|v1-93c5489'
    reason: Kubeflow's v1.9.4 sets no timer for activeDeadlineSeconds (kubeflow/trainer#3358)
job: jobs/idle.yaml
steps:
  - deadline: 2
  - wait: {condition: Failed}
expect: {outcome: Failed}
---
kind: Test
name: a-job-within-its-limits-succeeds
tags: [limits, run-policy]
job: jobs/probe.yaml
patch: {spec: {runPolicy: {activeDeadlineSeconds: 3600, backoffLimit: 0}}}
steps:
  - exit: {replica: worker-0, code: 0}
expect: {outcome: Succeeded}
