kind: Test
name: pytorch-the-master-decides-success
tags: [outcome]
job: jobs/probe.yaml
roles: {Master: 1, Worker: 1}
steps:
  - exit: {replica: worker-0, code: 0}
  - wait: {job: {status: {replicaStatuses: {Master: {active: 1}, Worker: {succeeded: 1}}}}}
  - hold: {condition: Succeeded, absent: true}
  - exit: {replica: master-0, code: 0}
expect:
  outcome: Succeeded
  order: [{condition: Created}, {condition: Running}, {condition: Succeeded}]
  objects: [{condition: Succeeded, match: {reason: PyTorchJobSucceeded}}]
---
kind: Test
name: pytorch-without-a-master-every-worker-must-succeed
tags: [outcome]
job: jobs/probe.yaml
roles: {Worker: 2}
steps:
  - exit: {replica: worker-0, code: 0}
  - wait: {job: {status: {replicaStatuses: {Worker: {active: 1, succeeded: 1}}}}}
  - hold: {condition: Succeeded, absent: true}
  - exit: {replica: worker-1, code: 0}
expect: {outcome: Succeeded}
---
kind: Test
name: pytorch-code-1-fails-the-job-under-${{policy}}
tags: [outcome]
parameters: [{policy: Never}, {policy: ExitCode}]
job: jobs/probe.yaml
roles: {Worker: {restartPolicy: "${{policy}}"}}
steps:
  - exit: {replica: worker-0, code: 1}
expect:
  outcome: Failed
  objects: [{condition: Failed, match: {reason: PyTorchJobFailed}}]
  never: [{replica: worker-0, replaced: true}]
---
kind: Test
name: pytorch-a-retryable-code-replaces-only-that-pod
tags: [restarts]
job: jobs/probe.yaml
roles: {Worker: {replicas: 2, restartPolicy: ExitCode}}
steps:
  - wait: {job: {status: {replicaStatuses: {Worker: {active: 2}}}}}
  - exit: {replica: worker-1, code: 137}
  - wait: {replica: worker-1, replaced: true, phase: Running}
expect:
  outcome: Unfinished
  objects: [{event: PyTorchJobRestarting}]
  never: [{replica: worker-0, replaced: true}, {condition: Failed}]
---
kind: Test
name: pytorch-a-deleted-worker-is-replaced-under-OnFailure
description: The replica ignores SIGTERM, so the operator sees it running and terminating. A TFJob would fail.
tags: [restarts]
job: jobs/probe.yaml
roles:
  Worker:
    restartPolicy: OnFailure
    template: {spec: {containers: [{name: pytorch, env: [{name: PROBE_LINGER, value: "yes"}]}]}}
steps:
  - wait: {condition: Running}
  - delete: {replica: worker-0, grace: 3}
  - wait: {replica: worker-0, replaced: true}
expect:
  outcome: Unfinished
  never: [{condition: Failed}]
