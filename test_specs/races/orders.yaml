# These need no fault, only an order of events that is rare on a real cluster.
kind: Test
name: a-worker-that-has-succeeded-does-not-run-again
description: Its pod is removed, as a drain or the garbage collector would.
tags: [orders]
known_failures:
  - operator: 'v1\.9\.4|v1-93c5489'
    cause: invariant-violated
    reason: Kubeflow's v1.9.4 knows of a replica's success only from its pod
played: true
job: ../conformance/jobs/probe.yaml
roles: {Worker: 2}
steps:
  - play: {start: all}
  - play: {exit: worker-1}
  - wait: {job: {status: {replicaStatuses: {Worker: {succeeded: 1}}}}}
  - delete: {replica: worker-1}
expect: {outcome: Unfinished, invariants: strict}
---
kind: Test
name: resuming-while-pods-still-stop-does-not-fail-the-job
tags: [orders]
known_failures:
  - operator: 'v1\.9\.4|v1-93c5489'
    cause: invariant-violated
    reason: Kubeflow's v1.9.4 counts a pod that it is stopping itself as failed
played: true
job: ../conformance/jobs/probe.yaml
roles: {Worker: {restartPolicy: OnFailure}}
steps:
  - play: {start: all}
  - play: {linger: all}
  - suspend: true
  - wait: {replica: worker-0, match: {metadata: {deletionTimestamp: {$not: null}}}}
  - suspend: false
expect: {outcome: Any, invariants: strict, never: [{condition: Succeeded}]}
---
kind: Test
name: a-job-that-fails-while-restarting-has-a-completion-time
tags: [orders]
known_failures:
  - operator: 'v1\.9\.4|v1-93c5489'
    cause: invariant-violated
    reason: Kubeflow's v1.9.4 sets no completionTime for a job that is Restarting
played: true
job: ../conformance/jobs/probe.yaml
roles: {Worker: {restartPolicy: ExitCode}}
steps:
  - play: {start: all}
  - play: {exit: worker-0, code: 137}
  - play: {exit: worker-0, code: 1}
expect: {outcome: Failed, invariants: strict}
---
kind: Test
name: scaling-down-past-a-worker-that-has-succeeded-does-not-end-the-job
tags: [orders]
known_failures:
  - operator: 'v1\.9\.4|v1-93c5489'
    cause: invariant-violated
    reason: Kubeflow's v1.9.4 counts the success of a worker that is no longer in the job
played: true
job: ../conformance/jobs/probe.yaml
roles: {Worker: {replicas: 2}}
patch: {spec: {enableDynamicWorker: true}}
steps:
  - play: {start: all}
  - play: {exit: worker-1, code: 0}
  - scale: {Worker: 1}
expect: {outcome: Any, invariants: strict}
---
kind: Test
name: a-quiet-job-meets-its-deadline
tags: [orders]
known_failures:
  - operator: 'v1\.9\.4|v1-93c5489'
    cause: invariant-violated
    reason: Kubeflow's v1.9.4 sets no timer for activeDeadlineSeconds (kubeflow/trainer#3358)
played: true
job: ../conformance/jobs/probe.yaml
steps:
  - play: {start: all}
  - deadline: 2
expect: {outcome: Any, invariants: strict, objects: [{condition: Failed}]}
---
kind: Test
name: a-failure-is-stored-before-a-ttl-of-0-deletes-the-job
tags: [orders]
known_failures:
  - operator: 'v1\.9\.4|v1-93c5489'
    cause: invariant-violated
    reason: Kubeflow's v1.9.4 applies the TTL to a job that has passed a limit before it stores the failure
played: true
job: ../conformance/jobs/probe.yaml
roles: {Worker: {restartPolicy: OnFailure}}
patch: {spec: {runPolicy: {backoffLimit: 1, ttlSecondsAfterFinished: 0}}}
steps:
  - play: {start: all}
  - play: {exit: worker-0, code: 1}
  - wait: {job: absent}
expect: {outcome: Any, invariants: strict}
