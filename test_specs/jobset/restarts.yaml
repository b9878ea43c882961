kind: Test
name: jobset-restarts-every-job-under-${{strategy}}-until-it-runs-out
tags: [restarts]
parameters: [{strategy: Recreate}, {strategy: BlockingRecreate}]
played: true
job: jobs/two.yaml
patch: {spec: {failurePolicy: {maxRestarts: 1, restartStrategy: "${{strategy}}"}}}
x-again: &again
  metadata: {labels: &attempt {jobset.sigs.k8s.io/restart-attempt: 1}, annotations: *attempt}
steps:
  - wait: {pods: [leader-0, worker-0, worker-1-0]}
  - play: {exit: leader-0}
  - wait: {job: {status: {replicatedJobsStatus: [{name: leader, succeeded: 1}]}}}
  - play: {exit: worker-0, code: 1}
  - wait:
      - {condition: Restarting, match: {reason: DefaultFailurePolicy}}
      - job: {status: {restarts: 1, restartsCountTowardsMax: 1, terminalState: null}}
      - job: {status: {replicatedJobsStatus: [{name: leader, succeeded: 0, active: 1}, {name: worker, failed: 0, active: 2}]}}
      - {replica: leader-0, match: *again}
      - {replica: worker-0, match: *again}
      - {replica: worker-1-0, match: *again}
  - play: {start: all}
  - wait: {condition: Restarting, match: {status: "False", reason: JobsReady}}
  - play: {exit: worker-1-0, code: 1}
expect:
  outcome: Failed
  invariants: strict
  objects:
    - {condition: Failed, match: {reason: ReachedMaxRestarts, message: {$regex: "${{job}}-worker-1"}}}
    - job: {status: {restarts: 1, terminalState: Failed}}
    - {event: RestartJobSetFailurePolicyAction, match: {type: Warning}}
---
kind: Test
name: jobset-under-${{strategy}}-${{case}}-for-pods-that-still-stop
tags: [restarts]
parameters:
  - {strategy: Recreate, case: does-not-wait, meanwhile: [leader-0, worker-0, worker-1-0], new_workers: 2}
  - {strategy: BlockingRecreate, case: waits, meanwhile: [leader-0], new_workers: 0}
played: true
job: jobs/two.yaml
patch: {spec: {failurePolicy: {maxRestarts: 3, restartStrategy: "${{strategy}}"}}}
steps:
  - wait: {pods: [leader-0, worker-0, worker-1-0]}
  - play: {start: all}
  - play: {linger: leader-0}
  - play: {exit: worker-0, code: 1}
  - wait: &stopping
      - pods: ${{meanwhile}}
      - {replica: leader-0, match: {metadata: {deletionTimestamp: {$not: null}}}}
      - job:
          status:
            restarts: 1
            replicatedJobsStatus: [{name: leader, ready: 0, active: 0, failed: 0}, {name: worker, active: "${{new_workers}}", failed: 0}]
  - hold: *stopping
  - play: {stop: leader-0}
  - wait: {job: {status: {restarts: 1, replicatedJobsStatus: [{name: leader, active: 1}, {name: worker, active: 2}]}}}
expect: {outcome: Unfinished}
---
kind: Test
name: jobset-stops-restarting-when-it-${{case}}
tags: [restarts, status]
parameters:
  - {case: completes, then: {play: {exit: leader-0}}, reason: {$regex: "JobSetCompleted|JobsReady"}, outcome: Succeeded}
  - {case: fails, then: {play: {exit: leader-0, code: 1}}, reason: JobSetFailed, outcome: Failed}
  - {case: is-suspended, then: {suspend: true}, reason: JobSetSuspended, outcome: Unfinished}
played: true
job: jobs/two.yaml
roles: {leader: {}}
patch: {spec: {failurePolicy: {maxRestarts: 1}}}
steps:
  - play: {exit: leader-0, code: 1}
  - wait: [{condition: Restarting}, {replica: leader-0, replaced: true, phase: Pending}]
  - ${{then}}
  - wait: {condition: Restarting, match: {status: "False", reason: "${{reason}}"}}
expect:
  outcome: ${{outcome}}
  objects: [{job: {status: {restarts: 1}}}]
---
kind: Test
name: jobset-fails-at-once-${{case}}
description: A worker's Job fails by its own podFailurePolicy if the code is 42, and otherwise by its backoff limit.
tags: [restarts, rules]
parameters:
  - {case: with-no-restarts-allowed, most: 0, code: 1, reason: ReachedMaxRestarts, rules: []}
  - {case: by-a-rule-with-no-restarts-allowed, most: 0, code: 1, reason: ReachedMaxRestarts, rules: [{name: a, action: RestartJobSet}]}
  - {case: by-a-rule-for-anything, most: 3, code: 1, reason: &by-rule FailJobSetFailurePolicyAction, rules: [{name: a, action: FailJobSet}]}
  - {case: by-a-rule-for-its-role, most: 3, code: 1, reason: *by-rule, rules: [
      {name: a, action: RestartJobSet, targetReplicatedJobs: [leader]}, {name: b, action: FailJobSet, targetReplicatedJobs: [worker]}]}
  - {case: by-a-rule-for-its-reason, most: 3, code: 42, reason: *by-rule, rules: [
      {name: a, action: FailJobSet, onJobFailureReasons: [DeadlineExceeded, PodFailurePolicy]}]}
  - {case: by-a-rule-for-its-message, most: 3, code: 42, reason: *by-rule, rules: [
      {name: a, action: FailJobSet, onJobFailureMessagePatterns: [no such text, "exit code 4[0-9]"]}]}
  - {case: by-the-first-rule-that-matches, most: 3, code: 1, reason: *by-rule, rules: [
      {name: z, action: FailJobSet}, {name: a, action: RestartJobSet, targetReplicatedJobs: [worker]}]}
played: true
job: jobs/two.yaml
roles:
  leader: {}
  worker: {template: {spec: {podFailurePolicy: {rules: [{action: FailJob, onExitCodes: {operator: In, values: [42]}}]}}}}
patch: {spec: {failurePolicy: {maxRestarts: "${{most}}", rules: "${{rules}}"}}}
steps:
  - play: {exit: worker-1-0, code: "${{code}}"}
expect:
  outcome: Failed
  objects: [{condition: Failed, match: {reason: "${{reason}}", message: {$regex: "${{job}}-worker-1"}}}]
  never: [{job: {status: {restarts: 1}}}]
---
kind: Test
name: jobset-restarts-${{case}}
tags: [restarts, rules]
parameters:
  - {case: by-a-rule, most: 1, counted: 1, reason: FailurePolicy_a, rules: [{name: a, action: RestartJobSet}, {name: b, action: FailJobSet}]}
  - {case: beyond-its-limit-by-a-rule, most: 0, counted: null, reason: FailurePolicy_a, rules: [
      {name: a, action: RestartJobSetAndIgnoreMaxRestarts}]}
  - {case: past-a-rule-for-another-role, most: 1, counted: 1, reason: DefaultFailurePolicy, rules: [
      {name: a, action: FailJobSet, targetReplicatedJobs: [leader], onJobFailureReasons: [BackoffLimitExceeded]}]}
  - {case: past-a-rule-for-another-reason, most: 1, counted: 1, reason: DefaultFailurePolicy, rules: [
      {name: a, action: FailJobSet, targetReplicatedJobs: [worker], onJobFailureReasons: [PodFailurePolicy]}]}
  - {case: past-a-rule-for-another-message, most: 1, counted: 1, reason: DefaultFailurePolicy, rules: [
      {name: a, action: FailJobSet, onJobFailureReasons: [BackoffLimitExceeded], onJobFailureMessagePatterns: [no such text]}]}
played: true
job: jobs/two.yaml
patch: {spec: {failurePolicy: {maxRestarts: "${{most}}", rules: "${{rules}}"}}}
steps:
  - wait: {pods: [leader-0, worker-0, worker-1-0]}
  - play: {exit: worker-0, code: 1}
  - wait: [{condition: Restarting, match: {reason: "${{reason}}"}}, {replica: leader-0, replaced: true}]
expect:
  outcome: Unfinished
  objects: [{job: {status: {restarts: 1, restartsCountTowardsMax: "${{counted}}"}}}]
---
kind: Test
name: jobset-free-restarts-do-not-use-up-its-limit
tags: [restarts, rules]
played: true
job: jobs/two.yaml
patch:
  spec: {failurePolicy: {maxRestarts: 1, rules: [{name: free, action: RestartJobSetAndIgnoreMaxRestarts, targetReplicatedJobs: [worker]}]}}
steps:
  - play: {exit: worker-0, code: 1}
  - wait: {replica: leader-0, match: {metadata: {labels: {jobset.sigs.k8s.io/restart-attempt: 1}}}}
  - play: {exit: leader-0, code: 1}
  - wait: {replica: worker-0, match: {metadata: {labels: {jobset.sigs.k8s.io/restart-attempt: 2}}}}
  - play: {exit: worker-0, code: 1}
  - wait: {replica: leader-0, match: {metadata: {labels: {jobset.sigs.k8s.io/restart-attempt: 3}}}}
  - play: {exit: leader-0, code: 1}
expect:
  outcome: Failed
  objects: [{job: {status: {restarts: 3, restartsCountTowardsMax: 1}}}]
---
kind: Test
name: jobset-restarts-once-for-jobs-that-fail-together
tags: [restarts]
played: true
job: jobs/two.yaml
patch: {spec: {failurePolicy: {maxRestarts: 3}}}
steps:
  - wait: {pods: [leader-0, worker-0, worker-1-0]}
  - play: {exit: all, code: 1}
  - wait:
      - {replica: leader-0, match: &again {metadata: {labels: {jobset.sigs.k8s.io/restart-attempt: 1}}}}
      - {replica: worker-0, match: *again}
      - {replica: worker-1-0, match: *again}
  - play: {exit: all}
expect:
  outcome: Succeeded
  objects: [{job: {status: {restarts: 1}}}]
---
kind: Test
name: jobset-answers-a-jobs-deadline-by-its-rule
tags: [restarts, rules]
played: true
job: jobs/two.yaml
roles: {leader: {template: {spec: {activeDeadlineSeconds: 1}}}}
patch: {spec: {failurePolicy: {maxRestarts: 3, rules: [{name: late, action: FailJobSet, onJobFailureReasons: [DeadlineExceeded]}]}}}
expect:
  outcome: Failed
  objects: [{condition: Failed, match: {reason: FailJobSetFailurePolicyAction}}, {job: {status: {restarts: 0}}}]
---
kind: Test
name: jobset-leaves-a-retry-in-place-to-its-job
tags: [restarts]
played: true
job: jobs/two.yaml
roles: {leader: {template: {spec: {backoffLimit: 3, template: {spec: {restartPolicy: OnFailure}}}}}}
patch: {spec: {failurePolicy: {maxRestarts: 3}}}
steps:
  - play: {exit: leader-0, code: 1}
  - wait: {job: {status: {replicatedJobsStatus: [{name: leader, ready: 1}]}}}
  - play: {exit: leader-0}
expect:
  outcome: Succeeded
  never: [{condition: Restarting}, {replica: leader-0, replaced: true}]
