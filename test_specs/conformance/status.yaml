kind: Test
name: a-pending-job-is-created-and-started-but-not-running
tags: [status]
job: jobs/idle.yaml
steps:
  - wait: [{condition: Created}, {replica: worker-0}]
  - hold: {job: {status: {replicaStatuses: {$exactly: {Worker: {}}}}}}
expect:
  outcome: Unfinished
  never: [{condition: Running}]
  objects:
    - condition: Created
      match:
        reason: TFJobCreated
        lastUpdateTime: &time {$regex: '^\d{4}-\d\d-\d\dT\d\d:\d\d:\d\dZ$'}
        lastTransitionTime: *time
    - job: {status: {startTime: *time, completionTime: null}}
---
kind: Test
name: a-good-job-goes-from-created-to-running-to-succeeded
tags: [status]
job: jobs/probe.yaml
steps:
  - wait: {condition: Running, match: {reason: TFJobRunning}}
  - exit: {replica: worker-0, code: 0}
expect:
  outcome: Succeeded
  order: [{condition: Created}, {replica: worker-0, phase: Running}, {condition: Running}, {condition: Succeeded}]
  never: [{condition: Restarting}, {condition: Failed}]
  objects:
    - condition: Created
    - {condition: Running, match: {status: "False", reason: TFJobRunning}}
    - condition: Succeeded
      match: {reason: TFJobSucceeded}
    - job: {status: {completionTime: {$not: null}}}
    # kubectl shows the last condition as the job's state.
    - job: {status: {conditions: {$regex: '"Succeeded"[^{]*\]$'}}}
---
kind: Test
name: a-failed-job-stops-running-and-stays-as-it-is
description: Neither conditions nor counts change when its other worker then succeeds.
tags: [status]
job: jobs/probe.yaml
roles: {Worker: 2}
steps:
  - wait: {job: {status: {replicaStatuses: {Worker: {active: 2}}}}}
  - exit: {replica: worker-1, code: 1}
  - wait: {condition: Failed}
  - exit: {replica: worker-0, code: 0}
  - wait: {replica: worker-0, phase: Succeeded}
  - hold:
      - {condition: Running, match: {status: "False"}}
      - job: {status: {completionTime: {$not: null}, replicaStatuses: {Worker: {$exactly: {active: 1, failed: 1}}}}}
expect:
  outcome: Failed
  never: [{condition: Succeeded}]
---
kind: Test
name: running-and-restarting-replace-each-other
description: The new pod cannot be scheduled, which keeps the job at Restarting.
tags: [status, restarts]
job: jobs/probe.yaml
roles: {Worker: {restartPolicy: ExitCode}}
steps:
  - wait: {condition: Running}
  - patch: {spec: {tfReplicaSpecs: {Worker: {template: {spec: {schedulerName: nobody}}}}}}
  - exit: {replica: worker-0, code: 137}
  - wait:
      - {replica: worker-0, replaced: true}
      - condition: Restarting
        match: {reason: TFJobRestarting, message: {$regex: (?i)worker}}
      - job: {status: {conditions: {$not: [{type: Running}]}}}
  - patch: {spec: {tfReplicaSpecs: {Worker: {template: {spec: {schedulerName: null}}}}}}
  - delete: {replica: worker-0}
  - wait: [{condition: Running}, {job: {status: {conditions: {$not: [{type: Restarting}]}}}}]
expect: {outcome: Unfinished}
---
kind: Test
name: replicas-are-counted-and-success-folds-in-the-active
tags: [status]
job: jobs/probe.yaml
roles: {PS: 1, Worker: 2}
steps:
  - wait: {job: {status: {replicaStatuses: {$exactly: {PS: {active: 1}, Worker: {active: 2}}}}}}
  - exit: {replica: worker-1, code: 0}
  - wait: {job: {status: {replicaStatuses: {$exactly: {PS: {active: 1}, Worker: {active: 1, succeeded: 1}}}}}}
  - exit: {replica: worker-0, code: 0}
expect:
  outcome: Succeeded
  objects: [{job: {status: {replicaStatuses: {$exactly: {PS: {succeeded: 1}, Worker: {succeeded: 2}}}}}}]
---
kind: Test
name: events-tell-of-a-job-that-${{outcome}}
tags: [events]
parameters:
  - {outcome: Succeeded, code: 0}
  - {outcome: Failed, code: 3}
job: jobs/probe.yaml
steps:
  - exit: {replica: worker-0, code: "${{code}}"}
  - wait: {event: "TFJob${{outcome}}", match: {type: Normal, source: {component: tfjob-controller}}}
expect:
  outcome: ${{outcome}}
  objects:
    - {event: SuccessfulCreatePod, match: {type: Normal, message: {$regex: "${{job}}-worker-0"}}}
    - {event: SuccessfulCreateService, match: {type: Normal, message: {$regex: "${{job}}-worker-0"}}}
    - {event: ExitedWithCode, match: {message: {$regex: 'worker-0\b.*\b${{code}}\b'}}}
---
kind: Test
name: a-pod-that-fits-no-node-is-a-warning-and-no-failure
tags: [events]
tolerates: [gang-unschedulable, unschedulable]
job: jobs/probe.yaml
roles: {Worker: {template: {spec: {nodeSelector: {tfjob-harness/no-such-node: "true"}}}}}
steps:
  - wait: [{event: Unschedulable, match: {type: Warning}}, {condition: Created}]
  - hold: {condition: Created}
expect: {outcome: Unfinished}
---
kind: Test
name: metrics-count-jobs-that-were-${{counter}}
tags: [metrics]
parameters:
  - {counter: created, policy: Never, code: 0, ttl: null, outcome: Succeeded}
  - {counter: successful, policy: Never, code: 0, ttl: null, outcome: Succeeded}
  - {counter: failed, policy: Never, code: 1, ttl: null, outcome: Failed}
  - {counter: restarted, policy: ExitCode, code: 137, ttl: null, outcome: Unfinished}
  - {counter: deleted, policy: Never, code: 0, ttl: 0, outcome: Succeeded}
requires: [own-namespace]
job: jobs/probe.yaml
roles: {Worker: {restartPolicy: "${{policy}}"}}
patch: {spec: {runPolicy: {ttlSecondsAfterFinished: "${{ttl}}"}}}
steps:
  - exit: {replica: worker-0, code: "${{code}}"}
  - http:
      operator: true
      port: 8080
      path: /metrics
      matches: '^training_operator_jobs_${{counter}}_total\{framework="tensorflow",job_namespace="${{namespace}}"\} [1-9]'
expect: {outcome: "${{outcome}}"}
