# Each test is judged by the strict invariants. docs/upstream-bugs.md says what Kubeflow's v1.9.4 does instead.
kind: Test
name: a-failure-is-not-forgotten-when-${{case}}
tags: [writes]
parameters:
  - {case: its-status-write-fails, fault: {fail: update job/status, containing: '"Failed"'}}
  - {case: the-operator-dies-in-mid-clean-up, fault: {kill_after: delete pods}}
known_failures:
  - operator: 'v1\.9\.4|v1-93c5489'
    cause: invariant-violated
    reason: Kubeflow's v1.9.4 deletes the pods of a job at its backoff limit before it stores Failed
played: true
job: ../conformance/jobs/probe.yaml
patch: {spec: {runPolicy: {backoffLimit: 0, cleanPodPolicy: All}}}
steps:
  - play: {start: all}
  - api: ${{fault}}
  - play: {exit: worker-0, code: 1}
expect: {outcome: Any, invariants: strict, objects: [{condition: Failed}]}
---
kind: Test
name: nothing-is-made-for-a-failed-job-while-its-watch-lags
tags: [watches]
known_failures:
  - operator: 'v1\.9\.4|v1-93c5489'
    cause: invariant-violated
    reason: Kubeflow's v1.9.4 acts on a cached job that is older than its own last write
played: true
job: ../conformance/jobs/probe.yaml
patch: {spec: {runPolicy: {backoffLimit: 0, cleanPodPolicy: All}}}
steps:
  - play: {start: all}
  - api: {hold: job}
  - play: {exit: worker-0, code: 1}
  - wait: {condition: Failed}
  - api: {release: job}
expect: {outcome: Any, invariants: strict, objects: [{condition: Failed}]}
---
kind: Test
name: a-ttl-spares-a-new-job-of-the-same-name
description: The operator's deletion of the old job arrives only once the last step has replaced that.
tags: [writes]
known_failures:
  - operator: 'v1\.9\.4|v1-93c5489'
    cause: invariant-violated
    reason: Kubeflow's v1.9.4 deletes an expired job by its name alone
played: true
job: ../conformance/jobs/probe.yaml
patch: {spec: {runPolicy: {ttlSecondsAfterFinished: 0}}}
steps:
  - api: {delay: delete job, seconds: 120}
  - play: {exit: worker-0}
  - wait: {condition: Succeeded}
  - resubmit: true
expect: {outcome: Any, invariants: strict}
---
kind: Test
name: a-service-is-cleaned-up-though-${{case}}
tags: [writes]
parameters:
  - {case: its-deletion-fails-once, fault: {fail: delete services}}
  - {case: the-operator-dies-after-deleting-its-pod, fault: {kill_after: delete pods}}
known_failures:
  - operator: 'v1\.9\.4|v1-93c5489'
    cause: invariant-violated
    reason: Kubeflow's v1.9.4 finds the services to delete only through their pods
played: true
job: ../conformance/jobs/probe.yaml
patch: {spec: {runPolicy: {cleanPodPolicy: All}}}
steps:
  - play: {start: all}
  - api: ${{fault}}
  - play: {exit: worker-0}
expect: {outcome: Succeeded, invariants: strict}
---
kind: Test
name: a-pod-is-created-once-while-the-pod-watch-lags
tags: [watches]
known_failures:
  - operator: 'v1\.9\.4|v1-93c5489'
    cause: invariant-violated
    reason: Kubeflow's v1.9.4 takes one met expectation for all of them
played: true
job: ../conformance/jobs/probe.yaml
api: [{hold: pods}]
steps:
  - wait: {replica: worker-0}
  - api: {release: pods}
expect: {outcome: Unfinished, invariants: strict}
---
kind: Test
name: a-job-survives-${{case}}
tags: [writes]
parameters:
  - {case: a-failed-creation, fault: {fail: create pods, code: 503}}
  - {case: a-lost-answer, fault: {lose_answer: create pods, nth: 2}}
  - {case: a-conflict-over-its-status, fault: {fail: update job/status, code: 409}}
  - {case: a-slow-creation, fault: {delay: create services, seconds: 1}}
played: true
job: ../conformance/jobs/probe.yaml
roles: {Worker: 2}
api: ["${{fault}}"]
steps:
  - wait: [{pods: &both [worker-0, worker-1]}, {services: *both}]
  - play: {start: all}
  - play: {exit: worker-0}
expect:
  outcome: Succeeded
  invariants: strict
  never: [{replica: worker-0, replaced: true}, {replica: worker-1, replaced: true}]
---
kind: Test
name: an-end-is-stored-though-its-first-write-fails
tags: [writes]
played: true
job: ../conformance/jobs/probe.yaml
steps:
  - play: {start: all}
  - api: {fail: update job/status}
  - play: {exit: worker-0}
expect: {outcome: Any, invariants: strict, objects: [{condition: Succeeded}]}
---
kind: Test
name: a-pod-that-went-unseen-is-made-again
description: The watch ends with 410 before it has told of the deletion, and the new listing only lacks the pod.
tags: [watches]
played: true
job: ../conformance/jobs/probe.yaml
steps:
  - api: {hold: pods}
  - delete: {replica: worker-0}
  - api: {expire: pods}
expect: {outcome: Unfinished, invariants: strict, objects: [{replica: worker-0, replaced: true}]}
---
kind: Test
name: a-standby-takes-over-from-a-leader-that-dies
tags: [leaders]
known_failures:
  - operator: 'v1\.9\.4|v1-93c5489'
    cause: operator-misbehaved
    reason: The manifests of Kubeflow's v1.9.4 grant no right to leases, so with --leader-elect nobody leads
operator: {replicas: 2, args: [--leader-elect]}
played: true
job: ../conformance/jobs/probe.yaml
roles: {Worker: 2}
steps:
  - wait: [{pods: [worker-0, worker-1]}, {condition: Created}]
  - api: {kill_after: update job/status}
  - play: {start: worker-0}
  - play: {exit: worker-0}
expect:
  outcome: Succeeded
  invariants: strict
  never: [{replica: worker-0, replaced: true}, {replica: worker-1, replaced: true}]
---
kind: Test
name: a-suspended-job-loses-its-pod-though-deletions-fail
tags: [writes]
played: true
job: ../conformance/jobs/probe.yaml
steps:
  - play: {start: all}
  # The operator's other writes wake it, so only a late deletion shows that it tries again by itself.
  - api: {fail: delete pods}
  - api: {fail: delete pods, nth: 2}
  - api: {fail: delete pods, nth: 3}
  - api: {fail: delete pods, nth: 4}
  - suspend: true
expect: {outcome: Unfinished, invariants: strict}
---
kind: Test
name: a-job-has-one-outcome-when-a-failure-and-a-success-are-seen-together
tags: [watches]
known_failures:
  - operator: 'v1\.9\.4|v1-93c5489'
    cause: invariant-violated
    reason: Kubeflow's v1.9.4 sets Succeeded and Failed in one pass
played: true
job: ../conformance/jobs/probe.yaml
roles: {Worker: 2}
steps:
  # Its status writes then conflict, so the operator stores nothing until both workers have ended.
  - api: {hold: job}
  - play: {start: all}
  - play: {exit: worker-1, code: 1}
  - play: {exit: worker-0, code: 0}
expect: {outcome: Any, invariants: strict}
