# The tests with the variable `feature_gates` need a controller whose configuration turns on RestartJob, ElasticJobSet
# and InPlaceRestart. Those tagged `no-feature-gates` need one that does not.
kind: Test
name: jobset-with-${{case}}-needs-its-feature-gate
tags: [api, no-feature-gates]
parameters:
  - {case: a-restart-of-one-job, policy: {rules: [{name: a, action: RestartJob}]}}
  - {case: a-free-restart-of-one-job, policy: {rules: [{name: a, action: RestartJobAndIgnoreMaxRestarts}]}}
  - {case: restarts-in-place, policy: {restartStrategy: InPlaceRestart}}
lint: false
job: jobs/two.yaml
patch: {spec: {failurePolicy: "${{policy}}"}}
expect: {refused: feature gate}
---
kind: Test
name: jobset-cannot-be-resized-without-its-feature-gate
tags: [api, no-feature-gates]
played: true
job: jobs/two.yaml
steps:
  - {patch: {spec: {replicatedJobs: [{name: leader, template: {spec: {completions: 2, parallelism: 2}}}]}}, by_name: true, refused: immutable}
expect: {outcome: Unfinished}
---
kind: Test
name: jobset-restarts-one-job-by-${{action}}
tags: [restarts, rules, feature-gates]
variables: {feature_gates: null}
parameters:
  - {action: RestartJob, counted: {$exactly: [0, 1]}, then: {condition: Failed, match: {reason: ReachedMaxRestarts}}, outcome: Failed}
  - {action: RestartJobAndIgnoreMaxRestarts, counted: null, then: {replica: worker-0, replaced: true}, outcome: Unfinished}
played: true
job: jobs/two.yaml
patch: {spec: {failurePolicy: {maxRestarts: 1, rules: [{name: one, action: "${{action}}", targetReplicatedJobs: [worker]}]}}}
steps:
  - wait: {pods: [leader-0, worker-0, worker-1-0]}
  - play: {exit: worker-1-0, code: 1}
  - wait:
      - {replica: worker-1-0, match: {metadata: {labels: {jobset.sigs.k8s.io/job-restart-attempt: 1, jobset.sigs.k8s.io/restart-attempt: 0}}}}
      - {replica: worker-0, replaced: false}
      - job:
          status:
            restarts: 0
            replicatedJobsStatus: [{name: worker, jobRestarts: {$exactly: [0, 1]}, jobRestartsCountTowardsMax: "${{counted}}"}]
  - play: {exit: leader-0, code: 1}
  - wait: ${{then}}
expect: {outcome: "${{outcome}}"}
---
kind: Test
name: jobset-is-resized-while-it-runs-and-not-after-its-end
tags: [changes, feature-gates]
variables: {feature_gates: null}
played: true
job: jobs/two.yaml
steps:
  - wait: {pods: [leader-0, worker-0, worker-1-0]}
  - {patch: &two {spec: {replicatedJobs: [{name: worker, template: {spec: {completions: 2, parallelism: 2}}}]}}, by_name: true}
  - wait: {pods: [leader-0, worker-0, worker-1, worker-1-0, worker-1-1]}
  - {patch: {spec: {replicatedJobs: [{name: worker, template: {spec: {parallelism: 3}}}]}}, by_name: true, refused: equal}
  - {patch: {spec: {replicatedJobs: [{name: worker, template: {spec: {completions: 0, parallelism: 0}}}]}}, by_name: true, refused: ">= 1"}
  - {patch: {spec: {replicatedJobs: [{name: worker, template: {spec: {completions: 1, parallelism: 1}}}]}}, by_name: true}
  - wait: {pods: [leader-0, worker-0, worker-1-0]}
  - play: {exit: all}
  - wait: {condition: Succeeded}
  - {patch: *two, by_name: true, refused: terminal}
expect:
  outcome: Succeeded
  never: [{replica: worker-0, replaced: true}]
---
kind: Test
name: jobset-keeps-the-attempts-of-restarts-in-place-in-step
description: The test writes each pod's attempt, as the agent beside it would.
tags: [restarts, feature-gates]
variables: {feature_gates: null}
played: true
job: jobs/two.yaml
roles: {leader: {template: {spec: {completions: 2, parallelism: 2, backoffLimit: 2147483647, podReplacementPolicy: Failed}}}}
patch: {spec: {failurePolicy: {maxRestarts: 1, restartStrategy: InPlaceRestart}}}
steps:
  - wait: {pods: [leader-0, leader-1]}
  - play: {start: all}
  - {patch: &first {metadata: {annotations: {jobset.sigs.k8s.io/in-place-restart-attempt: "0"}}}, replica: leader-0}
  - {patch: *first, replica: leader-1}
  - wait: {job: {status: {currentInPlaceRestartAttempt: 0}}}
  - {patch: &second {metadata: {annotations: {jobset.sigs.k8s.io/in-place-restart-attempt: "1"}}}, replica: leader-0}
  - wait: {job: {status: {previousInPlaceRestartAttempt: 0, currentInPlaceRestartAttempt: 0}}}
  - {patch: *second, replica: leader-1}
  - wait: {job: {status: {currentInPlaceRestartAttempt: 1, restarts: 0}}}
  - {patch: {metadata: {annotations: {jobset.sigs.k8s.io/in-place-restart-attempt: "2"}}}, replica: leader-1}
expect:
  outcome: Failed
  objects: [{condition: Failed, match: {reason: ReachedMaxRestarts}}]
