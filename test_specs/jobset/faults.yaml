kind: Test
name: jobset-restarts-once-though-${{case}}-fails
tags: [faults, restarts, robust_controller]
parameters:
  - {case: storing-the-restart, fault: {fail: update job/status, containing: '"restarts":1'}}
  - {case: deleting-a-job, fault: {fail: delete jobs}}
  - {case: making-a-job, fault: {fail: create jobs}}
played: true
job: jobs/two.yaml
patch: {spec: {failurePolicy: {maxRestarts: 1}}}
steps:
  - wait: {job: {status: {replicatedJobsStatus: [{name: leader, active: 1}, {name: worker, active: 2}]}}}
  - api: ${{fault}}
  - play: {exit: worker-0, code: 1}
  - wait:
      - {replica: leader-0, match: &again {metadata: {labels: {jobset.sigs.k8s.io/restart-attempt: 1}}}}
      - {replica: worker-0, match: *again}
      - {replica: worker-1-0, match: *again}
  - play: {exit: all}
expect:
  outcome: Succeeded
  invariants: strict
  objects: [{job: {status: {restarts: 1}}}]
---
kind: Test
name: jobset-is-still-${{outcome}}-if-storing-that-fails
description: The Jobs that still run are deleted only once the outcome is stored, or they would be made again.
tags: [faults, outcome, robust_controller]
parameters: [{outcome: Succeeded, code: 0}, {outcome: Failed, code: 1}]
played: true
job: jobs/two.yaml
patch: {spec: {successPolicy: {operator: Any}}}
api: [{fail: update job/status, containing: terminalState}]
steps:
  - wait: {pods: [leader-0, worker-0, worker-1-0]}
  - play: {exit: leader-0, code: "${{code}}"}
expect:
  outcome: ${{outcome}}
  invariants: strict
  never: [{replica: worker-0, replaced: true}]
