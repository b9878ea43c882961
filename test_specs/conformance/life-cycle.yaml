# The pytorch and other-kinds suites run these on their own jobs/idle.yaml. There, `decider` is the role whose success
# ends the job, and `other` is one that goes on running. Those that are tagged one-role need no other.
kind: Test
name: a-job-is-suspended-while-its-pods-terminate-and-resumes-elsewhere
description: A queue resumes a job and places it in one write.
tags: [suspension, one-role]
variables: {decider: Worker, other: PS, roles_at: tfReplicaSpecs}
played: true
job: jobs/idle.yaml
roles: {"${{decider}}": 1}
patch: {spec: {runPolicy: {cleanPodPolicy: None, ttlSecondsAfterFinished: 0}}}
steps:
  - play: {start: all}
  - wait: {condition: Running}
  - play: {linger: all}
  - suspend: true
  - wait:
      - {replica: "${{decider}}-0", match: {metadata: {deletionTimestamp: {$not: null}}}}
      - {condition: Suspended, match: {reason: "${{job_kind}}Suspended"}}
      - {condition: Running, match: {status: "False"}}
      - job: {status: {completionTime: null, replicaStatuses: {"${{decider}}": {active: null, failed: null}}}}
  - play: {stop: all}
  - wait: [{pods: []}, {services: []}]
  - patch:
      spec:
        runPolicy: {suspend: false}
        ${{roles_at}}: {"${{decider}}": {template: {spec: {nodeSelector: {pool: second}}}}}
  - wait: {replica: "${{decider}}-0", replaced: true, match: {spec: {nodeSelector: {pool: second}}}}
  - play: {start: all}
  - wait: [{condition: Running}, {condition: Suspended, match: {status: "False", reason: "${{job_kind}}Resumed"}}]
expect:
  outcome: Unfinished
  never: [{condition: Failed}, {condition: Restarting}]
---
kind: Test
name: a-job-that-${{ended}}-stays-so-when-resumed-and-goes-with-a-new-ttl
tags: [after-the-end, one-role]
variables: {decider: Worker, other: PS, roles_at: tfReplicaSpecs}
parameters:
  - {ended: succeeded, policy: Never, code: 0, outcome: Succeeded, limit: null}
  - {ended: failed, policy: Never, code: 1, outcome: Failed, limit: null}
  - {ended: reached-its-backoff-limit, policy: OnFailure, code: 1, outcome: Failed, limit: 1}
played: true
job: jobs/idle.yaml
roles: {"${{decider}}": {replicas: 1, restartPolicy: "${{policy}}"}}
patch: {spec: {runPolicy: {cleanPodPolicy: None, backoffLimit: "${{limit}}"}}}
steps:
  - play: {start: all}
  - wait: {condition: Running}
  - play: {exit: "${{decider}}-0", code: "${{code}}"}
  - wait:
      - {condition: "${{outcome}}"}
      - {condition: Running, absent: true}
      - job: {status: {startTime: {$not: null}, completionTime: {$not: null}}}
  - suspend: true
  - suspend: false
  - wait: {replica: "${{decider}}-0", match: {metadata: {deletionTimestamp: null}}}
  - delete: {replica: "${{decider}}-0"}
  - patch: {spec: {runPolicy: {ttlSecondsAfterFinished: 0}}}
  - wait: {job: absent}
expect:
  outcome: ${{outcome}}
  never: [{replica: "${{decider}}-0", replaced: true}, {condition: Suspended}]
---
kind: Test
name: a-job-that-${{ended}}-says-so-while-its-other-pods-terminate
tags: [after-the-end, clean-up, two-roles]
variables: {decider: Worker, other: PS, roles_at: tfReplicaSpecs}
parameters:
  - {ended: succeeded, code: 0, outcome: Succeeded, opposite: Failed, count: succeeded}
  - {ended: failed, code: 1, outcome: Failed, opposite: Succeeded, count: failed}
played: true
job: jobs/idle.yaml
roles: {"${{other}}": 1, "${{decider}}": {replicas: 1, restartPolicy: Never}}
patch: {spec: {runPolicy: {cleanPodPolicy: Running}}}
steps:
  - play: {start: all}
  - wait: {job: {status: {replicaStatuses: {"${{other}}": {active: 1}, "${{decider}}": {active: 1}}}}}
  - play: {linger: "${{other}}-0"}
  - play: {exit: "${{decider}}-0", code: "${{code}}"}
  - wait: [{condition: "${{outcome}}"}, {replica: "${{other}}-0", match: {metadata: {deletionTimestamp: {$not: null}}}}]
  - play: {stop: "${{other}}-0"}
  - wait: {pods: ["${{decider}}-0"]}
expect:
  outcome: ${{outcome}}
  objects:
    - job: {status: {replicaStatuses: {"${{other}}": {failed: null}, "${{decider}}": {"${{count}}": 1, active: null}}}}
  never: [{condition: "${{opposite}}"}, {replica: "${{other}}-0", replaced: true}]
---
kind: Test
name: a-pod-that-never-stops-terminating-counts-as-failed
description: That is what becomes of a pod whose node is lost.
tags: [status, lost-node]
variables: {decider: Worker, other: PS, roles_at: tfReplicaSpecs}
played: true
job: jobs/idle.yaml
roles: {"${{decider}}": {replicas: 1, restartPolicy: Never}}
steps:
  - play: {start: all}
  - wait: {condition: Running}
  - play: {linger: all}
  - delete: {replica: "${{decider}}-0"}
  - wait: [{condition: Failed}, {job: {status: {replicaStatuses: {"${{decider}}": {failed: 1, active: null}}}}}]
expect: {outcome: Failed}
