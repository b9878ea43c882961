kind: Test
name: job-can-wait-until-a-deleted-pod-has-stopped
description: The probe ignores SIGTERM, so its pod stops only when the test says.
tags: [restarts]
job: jobs/indexed.yaml
patch:
  spec:
    completions: 1
    parallelism: 1
    podReplacementPolicy: Failed
    template: {spec: {terminationGracePeriodSeconds: 300, containers: [{name: main, env: [{name: PROBE_LINGER, value: "yes"}]}]}}
steps:
  - http: {replica: worker-0, port: 8765}
  - delete: {replica: worker-0}
  - wait: {job: {status: {terminating: 1, failed: null}}}
  - exit: {replica: worker-0, code: 1}
expect: {outcome: Failed}
---
kind: Test
name: job-suspension-keeps-what-has-succeeded
tags: [suspension]
played: true
job: jobs/indexed.yaml
steps:
  - play: {exit: worker-0}
  - wait: {job: {status: {completedIndexes: "0"}}}
  - suspend: true
  - wait: [{condition: Suspended}, {pods: [worker-0]}]
  - suspend: false
  - play: {exit: worker-1}
expect:
  outcome: Succeeded
  never: [{replica: worker-0, replaced: true}]
---
kind: Test
name: job-takes-a-queues-placement-when-it-is-admitted
tags: [suspension]
played: true
job: jobs/indexed.yaml
patch: {spec: {suspend: true}}
steps:
  - wait: [{condition: Suspended}, {pods: []}]
  - by_name: true
    patch: {spec: {suspend: false, template: &placed {spec: {nodeSelector: {pool: b}, schedulingGates: [{name: example.com/topology}]}}}}
  - wait: {replica: worker-1, match: *placed}
  - {patch: {spec: {template: {spec: {nodeSelector: {pool: c}}}}}, refused: immutable}
expect: {outcome: Unfinished}
---
kind: Test
name: job-with-indexes-can-be-scaled
tags: [scaling]
played: true
job: jobs/indexed.yaml
steps:
  - scale: {worker: 3}
  - wait: {pods: [worker-0, worker-1, worker-2]}
  - scale: {worker: 1}
  - wait: {pods: [worker-0]}
expect:
  outcome: Unfinished
  never: [{replica: worker-0, replaced: true}]
---
kind: Test
name: job-deadline-starts-when-it-is-resumed
tags: [limits, suspension]
played: true
job: jobs/indexed.yaml
patch: {spec: {suspend: true, activeDeadlineSeconds: 1}}
steps:
  - wait: {condition: Suspended}
  - {hold: {condition: Failed, absent: true}, for: 2}
  - suspend: false
expect:
  outcome: Failed
  objects: [{condition: Failed, match: {reason: DeadlineExceeded}}, {pods: []}]
---
kind: Test
name: job-that-has-${{outcome}}-goes-after-its-ttl
tags: [clean-up]
parameters: [{outcome: Succeeded, code: 0}, {outcome: Failed, code: 1}]
played: true
job: jobs/indexed.yaml
patch: {spec: {completions: 1, parallelism: 1, ttlSecondsAfterFinished: 1}}
steps:
  - play: {exit: worker-0, code: "${{code}}"}
  - wait: [{job: absent}, {pods: []}]
expect: {outcome: "${{outcome}}"}
---
kind: Test
name: job-with-${{case}}-is-refused
tags: [api]
parameters:
  - {case: indexes-and-no-completions, spec: {completions: null}, says: completions}
  - {case: pods-that-always-restart, spec: {template: {spec: {restartPolicy: Always}}}, says: restartPolicy}
  - {case: a-limit-for-each-index-and-no-indexes, spec: {completionMode: NonIndexed, backoffLimitPerIndex: 1}, says: backoffLimitPerIndex}
  - {case: success-by-an-index-that-it-lacks, spec: {successPolicy: {rules: [{succeededIndexes: "2"}]}}, says: succeededIndexes}
lint: false
job: jobs/indexed.yaml
patch: {spec: "${{spec}}"}
expect: {refused: "${{says}}"}
