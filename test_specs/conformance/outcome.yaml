kind: Test
name: the-${{label}}-alone-decides-success
description: A worker that ends does not, and neither does the success policy count.
tags: [outcome]
parameters:
  - {role: Chief, label: chief}
  - {role: Master, label: master}
job: jobs/probe.yaml
roles: {"${{role}}": 1, Worker: 2}
patch: {spec: {successPolicy: AllWorkers}}
steps:
  - wait: {replica: worker-1, phase: Running}
  - exit: {replica: worker-0, code: 0}
  - wait: [{job: {status: {replicaStatuses: {Worker: {succeeded: 1}}}}}, {condition: Running}]
  - exit: {replica: "${{label}}-0", code: 0}
expect:
  outcome: Succeeded
  objects: [{replica: worker-1, phase: Running}]
---
kind: Test
name: workers-that-all-end-do-not-outvote-the-chief
tags: [outcome]
job: jobs/probe.yaml
roles: {Chief: {template: {spec: {schedulerName: nobody}}}, Worker: 1}
steps:
  - exit: {replica: worker-0, code: 0}
  - wait: {job: {status: {replicaStatuses: {Worker: {succeeded: 1}}}}}
expect:
  outcome: Unfinished
  never: [{condition: Running}]
---
kind: Test
name: every-chief-must-succeed
tags: [outcome, lenient]
job: jobs/probe.yaml
roles: {Chief: 2}
steps:
  - exit: {replica: chief-0, code: 0}
  - wait: [{job: {status: {replicaStatuses: {Chief: {succeeded: 1}}}}}, {condition: Running}]
  - exit: {replica: chief-1, code: 0}
expect: {outcome: Succeeded}
---
kind: Test
name: worker-0-decides-success
tags: [outcome]
job: jobs/probe.yaml
roles: {Worker: 2}
steps:
  - wait: {replica: worker-1, phase: Running}
  - exit: {replica: worker-0, code: 0}
expect:
  outcome: Succeeded
  objects: [{replica: worker-1, phase: Running}]
---
kind: Test
name: another-worker-does-not-decide-success
tags: [outcome]
job: jobs/probe.yaml
roles: {Worker: 2}
steps:
  - exit: {replica: worker-1, code: 0}
  - wait: {job: {status: {replicaStatuses: {Worker: {succeeded: 1}}}}}
expect: {outcome: Unfinished}
---
kind: Test
name: all-workers-waits-for-the-last
tags: [outcome]
job: jobs/probe.yaml
roles: {Worker: 2}
patch: {spec: {successPolicy: AllWorkers}}
steps:
  - exit: {replica: worker-0, code: 0}
  - wait: {job: {status: {replicaStatuses: {Worker: {succeeded: 1}}}}}
  - exit: {replica: worker-1, code: 0}
expect:
  outcome: Succeeded
  order: [{replica: worker-1, phase: Succeeded}, {condition: Succeeded}]
---
kind: Test
name: an-unknown-success-policy-acts-as-the-default
tags: [outcome, lenient]
lint: false
job: jobs/probe.yaml
roles: {Worker: 2}
patch: {spec: {successPolicy: allworkers}}
steps:
  - wait: {replica: worker-1, phase: Running}
  - exit: {replica: worker-0, code: 0}
expect: {outcome: Succeeded}
---
kind: Test
name: a-sidecar-that-runs-on-blocks-success
tags: [outcome]
job: jobs/probe.yaml
roles:
  Worker:
    template:
      spec:
        containers:
          - {name: tensorflow, env: [{name: PROBE_EXIT, value: "0"}]}
          - name: sidecar
            image: builtin:probe
            command: [python, -m, probe]
            resources: {requests: {cpu: 10m}, limits: {cpu: 500m, memory: 128Mi}}
            securityContext:
              runAsNonRoot: true
              allowPrivilegeEscalation: false
              capabilities: {drop: [ALL]}
              seccompProfile: {type: RuntimeDefault}
steps:
  - wait: {event: ExitedWithCode}
  - hold: {condition: Succeeded, absent: true}
  # The sidecar is the probe that is left to take the order.
  - exit: {replica: worker-0, code: 0}
expect: {outcome: Succeeded}
---
kind: Test
name: a-job-of-parameter-servers-never-runs-or-succeeds
tags: [outcome, lenient]
lint: false
job: jobs/probe.yaml
roles: {PS: 1}
steps:
  - wait: {job: {status: {replicaStatuses: {PS: {active: 1}}}}}
  - exit: {replica: ps-0, code: 0}
  - wait: {job: {status: {replicaStatuses: {PS: {succeeded: 1}}}}}
expect:
  outcome: Unfinished
  never: [{condition: Running}]
---
kind: Test
name: a-failed-${{label}}-fails-the-job
tags: [outcome]
parameters:
  - {role: Chief, label: chief, idle: Worker}
  - {role: Master, label: master, idle: Worker}
  - {role: PS, label: ps, idle: Worker}
  - {role: Evaluator, label: evaluator, idle: Worker}
  - {role: Worker, label: worker, idle: Chief}
job: jobs/probe.yaml
roles: {"${{role}}": 1, "${{idle}}": {template: {spec: {schedulerName: nobody}}}}
steps:
  - exit: {replica: "${{label}}-0", code: 137}
expect:
  outcome: Failed
  never: [{condition: Succeeded}, {replica: "${{label}}-0", replaced: true}]
  objects:
    - condition: Failed
      match:
        reason: TFJobFailed
        message: {$regex: "(?i)${{role}}"}
---
kind: Test
name: a-failed-dynamic-worker-does-not-fail-the-job
tags: [outcome, dynamic]
job: jobs/probe.yaml
roles: {Worker: 2}
patch: {spec: {enableDynamicWorker: true}}
steps:
  - exit: {replica: worker-1, code: 1}
  - wait: {job: {status: {replicaStatuses: {Worker: {failed: 1}}}}}
  - exit: {replica: worker-0, code: 0}
expect:
  outcome: Succeeded
  never: [{condition: Failed}, {replica: worker-1, replaced: true}]
---
kind: Test
name: a-failed-ps-fails-a-job-with-dynamic-workers
tags: [outcome, dynamic]
job: jobs/probe.yaml
roles: {PS: 1, Worker: {template: {spec: {schedulerName: nobody}}}}
patch: {spec: {enableDynamicWorker: true}}
steps:
  - exit: {replica: ps-0, code: 1}
expect: {outcome: Failed}
