kind: Test
name: mpijob-hosts-follow-its-workers
description: The host file lists every worker that the job asks for, and discover_hosts.sh only those that run.
tags: [scaling, hosts]
timeout: 600
played: true
job: jobs/probe.yaml
steps:
  - wait: {pods: [launcher-0, worker-0, worker-1]}
  - play: {start: all}
  - scale: {Worker: 3}
  - wait:
      - pods: [launcher-0, worker-0, worker-1, worker-2]
      - object: configmap/${{job}}-config
        match: {data: {hostfile: {$regex: 'worker-2\S+ slots=1\n\Z'}, discover_hosts.sh: {$regex: 'worker-0.*\n.*worker-1.*\n\Z'}}}
  - play: {start: worker-2}
  - play: {exit: worker-1, code: 1}
  - wait:
      - {object: "configmap/${{job}}-config", match: {data: {discover_hosts.sh: {$regex: 'worker-0.*\n.*worker-2.*\n\Z'}}}}
      - job: {status: {replicaStatuses: {Worker: {active: 2, failed: 1}}}}
  - scale: {Worker: 1}
  - wait:
      - pods: [launcher-0, worker-0]
      - job: {status: {replicaStatuses: {Worker: {active: 1, failed: null}}}}
      - object: configmap/${{job}}-config
        match: {data: {hostfile: {$regex: '\A\S+worker-0.*\n\Z'}, discover_hosts.sh: {$regex: 'sh\n.*worker-0.*\n\Z'}}}
  - play: {exit: launcher-0}
expect:
  outcome: Succeeded
  never: [{replica: worker-0, replaced: true}, {replica: launcher-0, replaced: true}]
---
kind: Test
name: mpijob-with-a-working-launcher-scales-down-by-its-last-worker
tags: [scaling]
known_failures:
  - {operator: 'v0\.8\.0', reason: "MPI Operator v0.8.0 also deletes the last worker that should stay, as its index is one higher"}
played: true
job: jobs/probe.yaml
patch: {spec: {runLauncherAsWorker: true}}
steps:
  - wait: {pods: [launcher-0, worker-0, worker-1]}
  - play: {start: all}
  - scale: {Worker: 1}
  - wait: {pods: [launcher-0, worker-0]}
  - hold: {replica: worker-0, phase: Running}
expect:
  outcome: Unfinished
  never: [{replica: worker-0, replaced: true}]
---
kind: Test
name: mpijob-that-starts-suspended-has-no-pods-and-no-start-time
tags: [suspension, deadlines]
played: true
job: jobs/probe.yaml
patch: {spec: {runPolicy: {suspend: true, activeDeadlineSeconds: 3600}}}
steps:
  - wait:
      - {condition: Suspended, match: {reason: MPIJobSuspended}}
      - job: {status: {startTime: null}}
      - {object: "job.batch/${{job}}-launcher", match: {spec: {suspend: true, activeDeadlineSeconds: 3600}}}
  - hold: {pods: []}
  - suspend: false
  - wait:
      - {condition: Suspended, match: {status: "False", reason: MPIJobResumed}}
      - job: {status: {startTime: {$not: null}}}
      - pods: [launcher-0, worker-0, worker-1]
  - play: {exit: launcher-0}
expect:
  outcome: Succeeded
  invariants: strict
  objects: [{event: MPIJobSuspended}, {event: MPIJobResumed}]
---
kind: Test
name: mpijob-suspension-deletes-its-pods-under-${{policy}}
description: Pods that are still stopping are not counted, and do not fail the job.
tags: [suspension]
parameters: [{policy: None}, {policy: Running}, {policy: All}]
timeout: 600
played: true
job: jobs/probe.yaml
patch: {spec: {runPolicy: {cleanPodPolicy: "${{policy}}", backoffLimit: 0}}}
steps:
  - wait: {pods: [launcher-0, worker-0, worker-1]}
  - play: {start: all}
  - wait: {condition: Running}
  - play: {linger: worker-0}
  - suspend: true
  - wait:
      - pods: [worker-0]
      - condition: Suspended
      - {condition: Running, match: {status: "False", reason: MPIJobSuspended}}
      - job: {status: {completionTime: null, replicaStatuses: {Launcher: {active: null}, Worker: {active: null}}}}
  - play: {stop: worker-0}
  - wait: {pods: []}
  - suspend: false
  - wait: {pods: [launcher-0, worker-0, worker-1]}
  - play: {start: all}
  - wait: [{condition: Running}, {condition: Suspended, match: {status: "False"}}]
expect:
  outcome: Unfinished
  never: [{condition: Failed}]
---
kind: Test
name: mpijob-takes-a-queues-placement-when-it-is-admitted
description: Kueue sets these fields in the write that resumes a job.
tags: [suspension]
played: true
job: jobs/probe.yaml
roles:
  Launcher: &own {template: {metadata: {labels: {own: kept}}, spec: {nodeSelector: {own: kept, old: gone}}}}
  Worker: {<<: *own, replicas: 1}
patch: {spec: {runPolicy: {suspend: true}}}
x-placed: &placed
  metadata: {labels: {own: kept, queue: fast}, annotations: {workload: one}}
  spec:
    nodeSelector: {own: kept, old: null, pool: b}
    tolerations: [{key: spot, operator: Exists}]
    schedulingGates: [{name: example.com/topology}]
steps:
  - wait: {object: "job.batch/${{job}}-launcher", match: {status: {conditions: [{type: Suspended, status: "True"}]}}}
  - by_name: true
    patch: {spec: {runPolicy: {suspend: false}, mpiReplicaSpecs: {Launcher: {template: *placed}, Worker: {template: *placed}}}}
  - wait: [{replica: launcher-0, match: *placed}, {replica: worker-0, match: *placed}]
expect: {outcome: Unfinished}
---
kind: Test
name: mpijob-that-has-run-takes-another-placement-when-it-is-admitted-again
tags: [suspension]
known_failures:
  - {operator: 'v0\.8\.0', reason: "MPI Operator v0.8.0 may not clear its launcher's startTime, and so never resumes it"}
played: true
job: jobs/probe.yaml
roles: {Launcher: &own {template: {spec: {nodeSelector: {pool: a}}}}, Worker: {<<: *own, replicas: 1}}
x-moved: &moved {spec: {nodeSelector: {pool: null, zone: c}}}
steps:
  - wait: [{pods: [launcher-0, worker-0]}, {object: "job.batch/${{job}}-launcher", match: {status: {active: 1}}}]
  - suspend: true
  - wait: [{pods: []}, {object: "job.batch/${{job}}-launcher", match: {status: {conditions: [{type: Suspended, status: "True"}]}}}]
  - patch: {spec: {runPolicy: {suspend: false}, mpiReplicaSpecs: {Launcher: {template: *moved}, Worker: {template: *moved}}}}
  - wait: {replica: worker-0, match: *moved}
expect:
  outcome: Unfinished
  objects: [{replica: launcher-0, match: *moved}]
---
kind: Test
name: mpijob-resumes-at-the-size-that-it-was-given-meanwhile
tags: [suspension, scaling]
played: true
job: jobs/probe.yaml
patch: {spec: {runPolicy: {suspend: true}}}
steps:
  - wait: {condition: Suspended}
  - patch: {spec: {slotsPerWorker: 2, runPolicy: {suspend: false}, mpiReplicaSpecs: {Worker: {replicas: 1}}}}
  - wait:
      - pods: [launcher-0, worker-0]
      - {object: "configmap/${{job}}-config", match: {data: {hostfile: {$regex: '\A\S+worker-0\S+ slots=2\n\Z'}}}}
expect:
  outcome: Unfinished
  never: [{replica: worker-1}]
---
kind: Test
name: mpijob-that-is-suspended-and-scaled-down-at-once-keeps-no-worker
tags: [suspension, scaling]
known_failures:
  - {operator: 'v0\.8\.0', reason: "MPI Operator v0.8.0 deletes only as many workers as the job now asks for"}
played: true
job: jobs/probe.yaml
steps:
  - wait: {pods: [launcher-0, worker-0, worker-1]}
  - patch: {spec: {runPolicy: {suspend: true}, mpiReplicaSpecs: {Worker: {replicas: 1}}}}
  - wait: [{condition: Suspended}, {replica: worker-0, absent: true}]
expect:
  outcome: Unfinished
  objects: [{pods: []}]
---
kind: Test
name: mpijob-launcher-waits-for-its-workers-after-a-suspension-too
tags: [suspension, launcher]
known_failures:
  - {operator: 'v0\.8\.0', reason: "MPI Operator v0.8.0 makes the launcher while the job has no workers, and resumes it at once"}
played: true
job: jobs/probe.yaml
patch: {spec: {launcherCreationPolicy: WaitForWorkersReady, runPolicy: {suspend: true}}}
steps:
  - wait: {condition: Suspended}
  - suspend: false
  - wait: [{replica: worker-1}, {condition: Suspended, match: {status: "False"}}]
  - hold: [{replica: launcher-0, absent: true}, {object: "job.batch/${{job}}-launcher", match: {spec: {suspend: false}}, absent: true}]
  - play: {start: worker}
  - wait: {replica: launcher-0}
expect: {outcome: Unfinished}
---
kind: Test
name: mpijob-deadline-waits-while-it-is-suspended
tags: [suspension, deadlines]
played: true
job: jobs/probe.yaml
patch: {spec: {runPolicy: {suspend: true, activeDeadlineSeconds: 1}}}
steps:
  - wait: {condition: Suspended}
  - {hold: {condition: Failed, absent: true}, for: 3}
  - suspend: false
expect:
  outcome: Failed
  objects: [{condition: Failed, match: {reason: DeadlineExceeded}}]
