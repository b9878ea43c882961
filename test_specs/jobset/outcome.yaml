kind: Test
name: jobset-completes-when-${{case}}
description: The first Job to succeed is not enough. The second is, and whatever still runs is then deleted.
tags: [outcome]
parameters:
  - {case: all-of-one-role-have, policy: {operator: All, targetReplicatedJobs: [worker]}, first: worker-0, counted: worker,
     last: worker-1-0, left: [worker-0, worker-1-0]}
  - {case: its-one-target-has, policy: {operator: All, targetReplicatedJobs: [leader]}, first: worker-0, counted: worker,
     last: leader-0, left: [leader-0, worker-0]}
  - {case: any-of-one-role-has, policy: {operator: Any, targetReplicatedJobs: [worker]}, first: leader-0, counted: leader,
     last: worker-1-0, left: [leader-0, worker-1-0]}
  - {case: all-of-two-roles-have, policy: {operator: All, targetReplicatedJobs: [leader, worker]}, first: leader-0,
     counted: leader, last: worker, left: [leader-0, worker-0, worker-1-0]}
  - {case: every-job-has, policy: null, first: worker-1-0, counted: worker, last: all, left: [leader-0, worker-0, worker-1-0]}
played: true
job: jobs/two.yaml
patch: {spec: {successPolicy: "${{policy}}"}}
steps:
  - wait: {pods: [leader-0, worker-0, worker-1-0]}
  - play: {exit: "${{first}}"}
  - wait: {job: {status: {terminalState: null, replicatedJobsStatus: [{name: "${{counted}}", succeeded: 1}]}}}
  - play: {exit: "${{last}}"}
  - wait: [{condition: Succeeded, match: {reason: AllJobsCompleted}}, {pods: "${{left}}"}]
expect:
  outcome: Succeeded
  objects:
    - job: {status: {terminalState: Completed, restarts: 0, replicatedJobsStatus: [{name: leader, active: 0}, {name: worker, active: 0}]}}
    - {event: AllJobsCompleted, match: {type: Normal}}
---
kind: Test
name: jobset-completes-when-any-job-has
tags: [outcome]
played: true
job: jobs/two.yaml
patch: {spec: {successPolicy: {operator: Any}}}
steps:
  - play: {exit: worker-1-0}
expect: {outcome: Succeeded, invariants: strict}
---
kind: Test
name: jobset-completes-though-a-role-has-no-jobs
tags: [outcome]
played: true
lint: false
job: jobs/two.yaml
roles: {leader: {}, worker: {replicas: 0}}
steps:
  - wait: {replica: leader-0}
  - wait: {job: {status: {replicatedJobsStatus: [{name: leader, active: 1}]}}}
  - play: {exit: all}
expect: {outcome: Succeeded}
---
kind: Test
name: jobset-fails-with-one-job-${{case}}
tags: [outcome]
parameters:
  - {case: by-default, policy: null}
  - {case: that-is-no-target-of-success, policy: {operator: All, targetReplicatedJobs: [leader]}}
played: true
job: jobs/two.yaml
patch: {spec: {successPolicy: "${{policy}}"}}
steps:
  - wait: {pods: [leader-0, worker-0, worker-1-0]}
  - play: {exit: worker-0}
  - wait: {job: {status: {replicatedJobsStatus: [{name: worker, succeeded: 1}]}}}
  - play: {exit: worker-1-0, code: 1}
  - wait: [{condition: Failed}, {pods: [worker-0, worker-1-0]}]
expect:
  outcome: Failed
  invariants: strict
  objects:
    - {condition: Failed, match: {reason: FailedJobs, message: {$regex: "${{job}}-worker-1"}}}
    - {event: FailedJobs, match: {type: Warning}}
    - job:
        status:
          terminalState: Failed
          restarts: 0
          replicatedJobsStatus: [{name: leader, active: 0, ready: 0}, {name: worker, active: 0, succeeded: 1, failed: 1}]
---
kind: Test
name: jobset-counts-a-job-as-ready-${{case}}
tags: [status]
parameters:
  - {case: once-all-its-pods-are, size: {completions: 2, parallelism: 2}, first: {start: leader-0}}
  - {case: with-pods-that-have-succeeded, size: {completions: 2, parallelism: 2}, first: {exit: leader-0}}
  - {case: with-fewer-completions-than-parallelism, size: {completions: 2, parallelism: 5}, first: {start: leader-0}}
  - {case: with-more-completions-than-parallelism, size: {completions: 5, parallelism: 2}, first: {start: leader-0}}
played: true
job: jobs/two.yaml
roles: {leader: {template: {spec: "${{size}}"}}, worker: {}}
steps:
  - wait: {pods: [leader-0, leader-1, worker-0, worker-1-0]}
  - play: ${{first}}
  - play: {start: worker-0}
  - wait:
      job:
        status:
          replicatedJobsStatus:
            - {name: leader, active: 1, ready: 0, succeeded: 0, failed: 0, suspended: 0}
            - {name: worker, active: 2, ready: 1, succeeded: 0, failed: 0, suspended: 0}
  - play: {start: leader-1}
  - wait: {job: {status: {replicatedJobsStatus: [{name: leader, active: 1, ready: 1}, {name: worker, ready: 1}]}}}
expect: {outcome: Unfinished}
---
kind: Test
name: jobset-counts-a-work-queue-as-ready
description: Such a Job has no number of completions.
tags: [status]
played: true
job: jobs/two.yaml
roles: {leader: {template: {spec: {completionMode: NonIndexed, completions: null}}}}
steps:
  - play: {start: leader}
  - wait: {job: {status: {replicatedJobsStatus: [{name: leader, ready: 1}]}}}
  - play: {exit: leader}
expect: {outcome: Succeeded}
---
kind: Test
name: jobset-that-has-${{outcome}}-goes-after-its-ttl
description: It stays under a long TTL, which can still be shortened.
tags: [clean-up]
parameters: [{outcome: Succeeded, code: 0}, {outcome: Failed, code: 1}]
played: true
job: jobs/two.yaml
patch: {spec: {ttlSecondsAfterFinished: 3600, successPolicy: {operator: Any}}}
steps:
  - wait: {pods: [leader-0, worker-0, worker-1-0]}
  - play: {exit: leader-0, code: "${{code}}"}
  - wait: [{condition: "${{outcome}}"}, {pods: [leader-0]}]
  - hold: {job: {metadata: {deletionTimestamp: null}}}
  - patch: {spec: {ttlSecondsAfterFinished: 0}}
  - wait: [{job: absent}, {pods: []}, {object: "service/${{job}}", absent: true}]
expect: {outcome: "${{outcome}}"}
---
kind: Test
name: jobset-ttl-of-${{ttl}}-starts-only-at-the-end
tags: [clean-up]
parameters: [{ttl: 0}, {ttl: 3}]
played: true
job: jobs/two.yaml
roles: {leader: {}}
patch: {spec: {ttlSecondsAfterFinished: "${{ttl}}", suspend: true}}
steps:
  - wait: {condition: Suspended}
  - suspend: false
  - play: {start: leader-0}
  - play: {exit: leader-0}
  - wait: {job: absent}
expect: {outcome: Succeeded, invariants: strict}
---
kind: Test
name: jobset-that-has-${{outcome}}-does-not-run-again
tags: [outcome]
parameters: [{outcome: Succeeded, code: 0}, {outcome: Failed, code: 1}]
played: true
job: jobs/two.yaml
roles: {leader: {}}
steps:
  - play: {exit: leader-0, code: "${{code}}"}
  - wait: {condition: "${{outcome}}"}
  - suspend: true
  - delete: {object: "job.batch/${{job}}-leader-0"}
  - wait: {job: {status: {replicatedJobsStatus: [{name: leader, succeeded: 0, failed: 0}]}}}
  - suspend: false
expect:
  outcome: ${{outcome}}
  invariants: strict
  objects: [{object: "job.batch/${{job}}-leader-0", absent: true}]
  never: [{condition: Suspended}]
---
kind: Test
name: jobset-that-is-being-deleted-makes-nothing
tags: [clean-up]
played: true
job: jobs/two.yaml
patch: {metadata: {finalizers: [example.com/keep]}}
steps:
  - wait: {pods: [leader-0, worker-0, worker-1-0]}
  - delete: job
  - delete: {object: "job.batch/${{job}}-leader-0"}
  - wait: {pods: [worker-0, worker-1-0]}
  - hold: {object: "job.batch/${{job}}-leader-0", absent: true}
  - patch: {metadata: {finalizers: null}}
  - wait: [{job: absent}, {pods: []}]
expect: {outcome: Unfinished}
---
kind: Test
name: jobset-does-not-take-the-outcome-of-an-earlier-one-of-its-name
tags: [outcome]
played: true
job: jobs/two.yaml
roles: {leader: {}}
tolerates: [invalid-job-spec]
steps:
  - play: {exit: leader-0, code: 1}
  - wait: {condition: Failed}
  # The finalizer keeps the earlier Job while the new JobSet is looked at.
  - {patch: {metadata: {finalizers: [example.com/keep]}}, object: "job.batch/${{job}}-leader-0"}
  - resubmit: true
  - wait: {event: JobCreationFailed}
  - {patch: {metadata: {finalizers: null}}, object: "job.batch/${{job}}-leader-0"}
  - wait: {replica: leader-0, phase: Pending}
  - play: {exit: leader-0}
expect: {outcome: Succeeded}
---
kind: Test
name: jobset-past-its-ttl-stays-until-its-pods-have-stopped
tags: [clean-up]
played: true
job: jobs/two.yaml
patch: {spec: {ttlSecondsAfterFinished: 0, successPolicy: {operator: Any}}}
steps:
  - wait: {pods: [leader-0, worker-0, worker-1-0]}
  - play: {linger: worker-0}
  - play: {exit: leader-0}
  - wait: [&going {job: {metadata: {deletionTimestamp: {$not: null}}}}, {pods: [worker-0]}]
  - hold: *going
  - play: {stop: worker-0}
  - wait: {job: absent}
expect: {outcome: Succeeded}
