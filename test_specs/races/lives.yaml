# `explore` can find each of these. docs/upstream-bugs.md says what Kubeflow's v1.9.4 does.
kind: Test
name: a-failure-ends-the-job-while-another-role-restarts
tags: [orders]
known_failures:
  - operator: 'v1\.9\.4|v1-93c5489'
    cause: invariant-violated
    reason: Kubeflow's v1.9.4 takes every failure for a restart while the job says Restarting
played: true
job: ../conformance/jobs/probe.yaml
roles: {Worker: {restartPolicy: ExitCode}, PS: {restartPolicy: Never}}
steps:
  - play: {start: all}
  - play: {exit: worker-0, code: 137}
  - play: {exit: ps-0, code: 1}
expect: {outcome: Any, invariants: strict}
---
kind: Test
name: scaling-down-makes-no-pod-below-one-that-still-stops
tags: [orders]
known_failures:
  - operator: 'v1\.9\.4|v1-93c5489'
    cause: invariant-violated
    reason: Kubeflow's v1.9.4 makes a pod for every index below the highest that it sees
played: true
job: ../conformance/jobs/probe.yaml
roles: {Worker: 3}
patch: {spec: {enableDynamicWorker: true}}
steps:
  - play: {linger: worker-2}
  - scale: {Worker: 1}
  - play: {stop: worker-2}
expect: {outcome: Any, invariants: strict}
---
kind: Test
name: a-role-with-no-replicas-gets-no-pod
tags: [orders]
known_failures:
  - operator: 'v1\.9\.4|v1-93c5489'
    cause: invariant-violated
    reason: Kubeflow's v1.9.4 makes and deletes index 0 of an empty role without end
played: true
job: ../conformance/jobs/probe.yaml
roles: {Worker: 1, PS: 1}
requires: [api-faults]
steps:
  - scale: {PS: 0}
  - scale: {PS: 1}
expect: {outcome: Any, invariants: strict}
---
kind: Test
name: a-role-that-is-removed-loses-its-pods
tags: [orders]
known_failures:
  - operator: 'v1\.9\.4|v1-93c5489'
    cause: invariant-violated
    reason: Kubeflow's v1.9.4 looks only at the roles that the job now has
played: true
job: ../conformance/jobs/probe.yaml
roles: {Worker: 1, PS: 1}
steps:
  - patch: {spec: {tfReplicaSpecs: {PS: null}}}
expect: {outcome: Any, invariants: strict}
---
kind: Test
name: a-worker-that-exits-with-0-when-suspended-has-not-succeeded
tags: [orders]
known_failures:
  - operator: 'v1\.9\.4|v1-93c5489'
    cause: invariant-violated
    reason: Kubeflow's v1.9.4 takes the exit of a pod that it is stopping itself for a success
played: true
job: ../conformance/jobs/probe.yaml
steps:
  - play: {start: all}
  - play: {linger: all}
  - suspend: true
  - play: {terminate: all, code: 0}
  - suspend: false
expect: {outcome: Any, invariants: strict}
---
kind: Test
name: an-init-container-that-fails-for-good-fails-the-job
tags: [orders]
known_failures:
  - operator: 'v1\.9\.4|v1-93c5489'
    cause: invariant-violated
    reason: Kubeflow's v1.9.4 retries any failure of an init container under ExitCode
played: true
job: ../conformance/jobs/probe.yaml
roles: {Worker: {restartPolicy: ExitCode, template: {spec: {initContainers: [{name: init, image: "builtin:probe"}]}}}}
steps:
  - play: {fail_init: worker-0, code: 1}
expect: {outcome: Any, invariants: strict}
---
kind: Test
name: restarts-of-an-init-container-count-towards-the-backoff-limit
tags: [orders]
known_failures:
  - operator: 'v1\.9\.4|v1-93c5489'
    cause: invariant-violated
    reason: Kubeflow's v1.9.4 counts the restarts only of pods that are Running
played: true
job: ../conformance/jobs/probe.yaml
roles: {Worker: {restartPolicy: OnFailure, template: {spec: {initContainers: [{name: init, image: "builtin:probe"}]}}}}
patch: {spec: {runPolicy: {backoffLimit: 1}}}
steps:
  - play: {fail_init: worker-0, code: 1}
  - play: {fail_init: worker-0, code: 1}
expect: {outcome: Any, invariants: strict}
---
kind: Test
name: replaced-pods-count-towards-the-backoff-limit
tags: [orders]
known_failures:
  - operator: 'v1\.9\.4|v1-93c5489'
    cause: invariant-violated
    reason: Kubeflow's v1.9.4 forgets the failure of a pod that it has replaced
played: true
job: ../conformance/jobs/probe.yaml
roles: {Worker: {restartPolicy: ExitCode}}
patch: {spec: {runPolicy: {backoffLimit: 1}}}
steps:
  - play: {exit: worker-0, code: 137}
  - play: {exit: worker-0, code: 137}
expect: {outcome: Any, invariants: strict}
---
kind: Test
name: another-service-of-a-replicas-name-is-not-deleted
tags: [orders]
known_failures:
  - operator: 'v1\.9\.4|v1-93c5489'
    cause: invariant-violated
    reason: Kubeflow's v1.9.4 deletes whatever service has the name of a pod
played: true
job: ../conformance/jobs/probe.yaml
roles: {Worker: 2}
manifests: [{apiVersion: v1, kind: Service, metadata: {name: "${{job}}-worker-1"}, spec: {clusterIP: None}}]
requires: [api-faults]
steps:
  - suspend: true
expect: {outcome: Any, invariants: strict}
---
kind: Test
name: a-pod-is-made-though-its-creation-times-out
tags: [writes]
known_failures:
  - operator: 'v1\.9\.4|v1-93c5489'
    cause: invariant-violated
    reason: Kubeflow's v1.9.4 takes a creation that timed out for done, and sets no timer
played: true
job: ../conformance/jobs/probe.yaml
steps:
  - api: {fail: create pods, code: 504}
  - delete: {replica: worker-0}
expect: {outcome: Any, invariants: strict}
