kind: Test
name: trainjob-that-${{ended}}-stays-so-when-${{case}}
tags: [outcome, after-the-end]
x-completed: &completed {ended: completed, code: 0, outcome: Succeeded, other: Failed, count: succeeded}
x-failed: &failed {ended: failed, code: 1, outcome: Failed, other: Succeeded, count: failed}
x-loses-jobset: &loses-jobset {case: its-jobset-goes, step: {delete: {object: "jobset/${{job}}"}}}
x-loses-snapshot: &loses-snapshot {case: its-snapshot-goes, step: {delete: {object: "configmap/${{job}}-runtime-snapshot"}}}
x-loses-job: &loses-job {case: its-job-goes, step: {delete: {object: "job.batch/${{job}}-node-0"}}}
x-touched: &touched {case: it-is-labelled, step: {patch: {metadata: {labels: {seen: again}}}}}
# outcome.yaml has the failed job whose JobSet goes.
parameters:
  - {<<: [*completed, *loses-jobset]}
  - {<<: [*completed, *loses-snapshot]}
  - {<<: [*completed, *loses-job]}
  - {<<: [*completed, *touched]}
  - {<<: [*failed, *loses-job]}
  - {<<: [*failed, *touched]}
played: true
job: jobs/plain.yaml
manifests: [runtimes/idle.yaml]
steps:
  - play: {exit: node-0, code: "${{code}}"}
  - wait: [{condition: "${{outcome}}"}, {job: {status: {jobsStatus: [{name: node, "${{count}}": 1, active: 0}]}}}]
  - ${{step}}
  - hold: {condition: "${{outcome}}"}
expect:
  outcome: ${{outcome}}
  never: [{replica: node-0, replaced: true}, {condition: "${{other}}"}, {event: TrainJobResourcesCreationFailed}]
---
kind: Test
name: trainjob-that-${{ended}}-does-not-run-again-when-resumed
tags: [outcome, after-the-end, suspension]
parameters: [{ended: completed, code: 0, outcome: Succeeded}, {ended: failed, code: 1, outcome: Failed}]
played: true
job: jobs/plain.yaml
manifests: [runtimes/idle.yaml]
steps:
  - play: {exit: node-0, code: "${{code}}"}
  - wait: {condition: "${{outcome}}"}
  - suspend: true
  - suspend: false
  - hold: {condition: "${{outcome}}"}
expect:
  outcome: ${{outcome}}
  never: [{replica: node-0, replaced: true}]
---
kind: Test
name: trainjob-that-${{ended}}-in-time-keeps-its-jobset-past-the-deadline
description: Its JobSet is ended while the deadline waits, so that it is in time however slow the cluster is.
tags: [after-the-end, deadlines]
parameters:
  - {ended: completed, state: Completed, outcome: Succeeded}
  - {ended: failed, state: Failed, outcome: Failed}
played: true
job: jobs/suspended.yaml
manifests: [runtimes/idle.yaml]
patch: {spec: {activeDeadlineSeconds: 2}}
steps:
  - wait: {job: {status: {jobsStatus: [{name: node, suspended: 1}]}}}
  - object: jobset/${{job}}
    patch:
      status:
        terminalState: ${{state}}
        conditions:
          - {type: "${{state}}", status: "True", reason: ByTheTest, message: "", lastTransitionTime: "2026-01-01T00:00:00Z"}
  - wait: {condition: "${{outcome}}"}
  - suspend: false
  - {hold: [{object: "jobset/${{job}}"}, {condition: "${{outcome}}"}], for: 3}
expect:
  outcome: ${{outcome}}
  never: [{condition: Failed, match: {reason: DeadlineExceeded}}]
---
kind: Test
name: trainjob-past-its-deadline-stays-failed-when-${{case}}
tags: [after-the-end, deadlines]
parameters:
  - {case: it-is-labelled, first: {metadata: {labels: {seen: once}}}, second: {metadata: {labels: {seen: twice}}}}
  - {case: it-is-resumed, first: {spec: {suspend: true}}, second: {spec: {suspend: false}}}
played: true
job: jobs/plain.yaml
manifests: [runtimes/idle.yaml]
patch: {spec: {activeDeadlineSeconds: 2}}
x-ended: &ended [{condition: Failed, match: {reason: DeadlineExceeded}}, {object: "jobset/${{job}}", absent: true}]
steps:
  - wait: *ended
  - patch: ${{first}}
  - patch: ${{second}}
  - hold: *ended
# See trainjob-fails-at-its-deadline-and-loses-its-jobset.
expect: {outcome: Failed, invariants: none}
---
kind: Test
name: trainjob-deadline-counts-from-its-resumption
tags: [deadlines, suspension]
job: jobs/suspended.yaml
manifests: [runtimes/idle.yaml]
patch: {spec: {activeDeadlineSeconds: 8}}
steps:
  - wait: {condition: Suspended}
  - {hold: {condition: Failed, absent: true}, for: 9}
  - suspend: false
expect:
  outcome: Failed
  invariants: none
  # The write that says that it has resumed would otherwise also say that it has failed.
  order: [{job: {status: {conditions: {$regex: '^\[\{[^}]*Resumed[^}]*\}\]$'}}}}, {condition: Failed}]
---
kind: Test
name: trainjob-counts-its-jobs-in-each-role
tags: [outcome, mpi]
variables: {mpi: {runLauncherAsNode: true}, network: {}, pod_group: {}}
played: true
job: jobs/plain.yaml
manifests: [runtimes/mpi.yaml]
patch: {spec: {trainer: {numNodes: 2}}}
steps:
  - play: {start: node-0}
  - wait:
      job:
        status:
          conditions: null
          jobsStatus:
            - {name: node, active: 1, ready: 1, succeeded: 0, failed: 0, suspended: 0}
            - {name: launcher, active: 1, ready: 0, succeeded: 0, failed: 0, suspended: 0}
  - play: {exit: launcher-0, code: 0}
expect:
  outcome: Succeeded
  objects: [{job: {status: {jobsStatus: [{name: launcher, succeeded: 1, active: 0}]}}}]
