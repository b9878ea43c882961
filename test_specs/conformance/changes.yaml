kind: Test
name: a-job-that-starts-suspended-makes-nothing-until-resumed
tags: [suspension, run-policy]
job: jobs/idle.yaml
patch: {spec: {runPolicy: {suspend: true}}}
steps:
  - wait:
      - condition: Created
      - {condition: Suspended, match: {reason: "${{job_kind}}Suspended"}}
  - hold: [{pods: []}, {services: []}, {job: {status: {startTime: null}}}]
  - suspend: false
  - wait:
      - {condition: Suspended, match: {status: "False", reason: "${{job_kind}}Resumed"}}
      - job: {status: {startTime: {$not: null}}}
      - pods: [worker-0]
expect:
  outcome: Unfinished
  objects: [{event: "${{job_kind}}Suspended"}, {event: "${{job_kind}}Resumed"}]
---
kind: Test
name: suspending-deletes-pods-and-resuming-makes-them-again
tags: [suspension, run-policy]
job: jobs/probe.yaml
patch: {spec: {runPolicy: {cleanPodPolicy: None}}}
steps:
  - wait: {condition: Running}
  - suspend: true
  - wait:
      - condition: Suspended
      - {condition: Running, match: {status: "False", reason: "${{job_kind}}Suspended"}}
      - job: {status: {startTime: {$not: null}, replicaStatuses: {Worker: {active: null}}}}
      - pods: []
      - services: []
  - suspend: false
  - wait: [{replica: worker-0, replaced: true}, {service: worker-0}, {condition: Running}]
  - exit: {replica: worker-0, code: 0}
expect:
  outcome: Succeeded
  never: [{condition: Failed}]
---
kind: Test
name: resuming-starts-the-deadline-afresh
description: The deadline is set on resuming, and is shorter than the time since the job first started.
tags: [suspension, limits, run-policy]
job: jobs/idle.yaml
steps:
  - wait: {job: {status: {startTime: {$not: null}}}}
  - suspend: true
  - wait: [{condition: Suspended}, {pods: []}]
  - {hold: {condition: Suspended}, for: 8}
  - patch: {spec: {runPolicy: {suspend: false, activeDeadlineSeconds: 8}}}
  - wait: [{condition: Suspended, match: {status: "False"}}, {condition: Failed, absent: true}]
  - patch: {spec: {runPolicy: {activeDeadlineSeconds: null}}}
expect: {outcome: Unfinished}
---
kind: Test
name: a-job-managed-by-the-operator-runs
tags: [managed-by, run-policy]
job: jobs/idle.yaml
patch: {spec: {runPolicy: {managedBy: kubeflow.org/training-operator}}}
steps:
  - wait: [{condition: Created}, {pods: [worker-0]}]
expect: {outcome: Unfinished}
---
kind: Test
name: a-job-managed-by-multikueue-is-left-alone
tags: [managed-by, run-policy]
job: jobs/idle.yaml
patch: {spec: {runPolicy: {managedBy: kueue.x-k8s.io/multikueue}}}
steps:
  - hold: [{job: {status: null}}, {pods: []}, {services: []}]
expect: {outcome: Unfinished}
---
kind: Test
name: a-deleted-service-is-made-again
tags: [changes, services]
job: jobs/idle.yaml
steps:
  - wait: {condition: Created}
  - delete: {service: worker-0}
  - wait: {service: worker-0, replaced: true}
expect:
  outcome: Unfinished
  never: [{replica: worker-0, replaced: true}]
---
kind: Test
name: a-deleted-pending-pod-is-made-again
tags: [changes, pods]
job: jobs/idle.yaml
steps:
  - wait: {condition: Created}
  - delete: {replica: worker-0}
  - wait: {replica: worker-0, replaced: true}
expect: {outcome: Unfinished}
---
kind: Test
name: a-deleted-dynamic-worker-is-made-again
tags: [changes, dynamic]
job: jobs/probe.yaml
roles: {Worker: 2}
patch: {spec: {enableDynamicWorker: true}}
steps:
  - wait: {job: {status: {replicaStatuses: {Worker: {active: 2}}}}}
  - delete: {replica: worker-1}
  - wait: {replica: worker-1, replaced: true}
expect:
  outcome: Unfinished
  never: [{replica: worker-0, replaced: true}]
---
kind: Test
name: deleting-a-running-pod-fails-the-job-under-${{policy}}
description: The replica ignores SIGTERM, so the operator sees it running and terminating.
tags: [changes]
parameters: [{policy: Never}, {policy: OnFailure}]
job: jobs/probe.yaml
roles:
  Worker:
    restartPolicy: ${{policy}}
    template: {spec: {containers: [{name: tensorflow, env: [{name: PROBE_LINGER, value: "yes"}]}]}}
steps:
  - wait: {condition: Running}
  - delete: {replica: worker-0, grace: 10}
expect: {outcome: Failed}
---
kind: Test
name: a-finished-job-makes-nothing-again
tags: [changes]
job: jobs/probe.yaml
steps:
  - exit: {replica: worker-0, code: 0}
  - wait: {condition: Succeeded}
  - delete: {replica: worker-0}
  - delete: {service: worker-0}
  - wait: &nothing [{pods: []}, {services: []}]
  - hold: *nothing
expect: {outcome: Succeeded}
---
kind: Test
name: scaling-up-adds-replicas-and-leaves-the-rest
tags: [changes, scaling]
job: jobs/idle.yaml
roles: {Worker: 2}
steps:
  - wait: {condition: Created}
  - scale: {Worker: 3}
  - wait: [{pods: &three [worker-0, worker-1, worker-2]}, {services: *three}]
expect:
  outcome: Unfinished
  never: [{replica: worker-0, replaced: true}, {replica: worker-1, replaced: true}]
  objects:
    - {replica: worker-2, match: &knows-three {spec: {containers: [{env: [{value: {$regex: worker-2\.}}]}]}}}
    - {replica: worker-0, match: *knows-three, absent: true}
---
kind: Test
name: scaling-down-removes-the-last-dynamic-workers
tags: [changes, scaling, dynamic]
job: jobs/probe.yaml
roles: {Worker: 2}
patch: {spec: {enableDynamicWorker: true}}
steps:
  - wait: {job: {status: {replicaStatuses: {Worker: {active: 2}}}}}
  - scale: {Worker: 1}
  - wait: [{pods: [worker-0]}, {services: [worker-0]}]
expect:
  outcome: Unfinished
  objects: [{condition: Running}, {replica: worker-0, replaced: false}]
---
kind: Test
name: a-changed-template-reaches-only-new-pods
tags: [changes, pods]
job: jobs/idle.yaml
steps:
  - wait: {condition: Created}
  - patch: {spec: {tfReplicaSpecs: {Worker: {replicas: 2, template: {metadata: {labels: {edition: second}}}}}}}
  - wait: {replica: worker-1, match: {metadata: {labels: {edition: second}}}}
  - hold: {replica: worker-0, replaced: false, match: {metadata: {labels: {edition: null}}}}
expect: {outcome: Unfinished}
