kind: Test
name: mpijob-runs-once-its-launcher-and-every-worker-do
tags: [status]
played: true
job: jobs/probe.yaml
steps:
  - wait: {pods: [launcher-0, worker-0, worker-1]}
  - play: {start: launcher-0}
  - play: {start: worker-0}
  - wait: [{job: {status: {replicaStatuses: {Launcher: {active: 1}, Worker: {active: 1}}}}}, {condition: Running, absent: true}]
  - play: {start: worker-1}
  - wait: [{job: {status: {replicaStatuses: {Worker: {active: 2}}}}}, {condition: Running, match: {reason: MPIJobRunning}}]
  - play: {exit: launcher-0}
expect:
  outcome: Succeeded
  invariants: strict
  order: [{condition: Created}, {condition: Running}, {condition: Succeeded}]
  objects: [{event: MPIJobRunning}, {event: MPIJobSucceeded}]
---
kind: Test
name: mpijob-that-has-${{outcome}}-keeps-what-${{name}}-says
description: One worker runs, one is pending, one has succeeded and one has failed. The launcher's pod always stays.
tags: [outcome, clean-up]
x-ends:
  - &succeeded {outcome: Succeeded, code: 0, launcher: {succeeded: 1, failed: null, active: null}, reason: MPIJobSucceeded}
  - &failed {outcome: Failed, code: 1, launcher: {succeeded: null, failed: 1, active: null}, reason: ^BackoffLimitExceeded}
x-policies:
  - &default {name: the-default, policy: null, left: [launcher-0, worker-0, worker-1, worker-2, worker-3]}
  - &running {name: Running, policy: Running, left: [launcher-0, worker-2, worker-3]}
  - &all {name: All, policy: All, left: [launcher-0]}
parameters:
  - {<<: [*succeeded, *default]}
  - {<<: [*succeeded, *running]}
  - {<<: [*succeeded, *all]}
  - {<<: [*failed, *default]}
  - {<<: [*failed, *running]}
  - {<<: [*failed, *all]}
played: true
job: jobs/probe.yaml
roles: {Launcher: {restartPolicy: Never}, Worker: 4}
patch: {spec: {runPolicy: {cleanPodPolicy: "${{policy}}", backoffLimit: 0}}}
steps:
  - wait: {pods: [launcher-0, worker-0, worker-1, worker-2, worker-3]}
  - play: {start: worker-0}
  - play: {exit: worker-2}
  - play: {exit: worker-3, code: 1}
  - wait: {job: {status: {completionTime: null, replicaStatuses: {Worker: {active: 1, succeeded: 1, failed: 1}}}}}
  - play: {exit: launcher-0, code: "${{code}}"}
  - wait: [{condition: "${{outcome}}", match: {reason: {$regex: "${{reason}}"}}}, {pods: "${{left}}"}]
expect:
  outcome: ${{outcome}}
  invariants: strict
  objects: [{job: {status: {completionTime: {$not: null}, replicaStatuses: {Launcher: "${{launcher}}", Worker: {active: null}}}}}]
---
kind: Test
name: mpijob-with-no-workers-${{case}}
tags: [outcome]
parameters:
  - {case: runs-its-launcher, spec: {runPolicy: {cleanPodPolicy: All}}, hosts: '\A\Z'}
  - {case: has-none-to-wait-for, spec: {launcherCreationPolicy: WaitForWorkersReady}, hosts: '\A\Z'}
  - {case: lists-a-working-launcher, spec: {runLauncherAsWorker: true}, hosts: '\A${{job}}-launcher\S+ slots=1\n\Z'}
played: true
job: jobs/probe.yaml
roles: {Launcher: 1}
patch: {spec: "${{spec}}"}
steps:
  - play: {start: launcher-0}
  - wait: [{condition: Running}, {object: "configmap/${{job}}-config", match: {data: {hostfile: {$regex: "${{hosts}}"}}}}]
  - play: {exit: launcher-0}
expect:
  outcome: Succeeded
  objects: [{condition: Running, match: {status: "False"}}]
---
kind: Test
name: mpijob-launcher-restarts-in-place-until-its-backoff-limit
tags: [restarts]
played: true
job: jobs/probe.yaml
patch: {spec: {runPolicy: {backoffLimit: 2}}}
steps:
  - wait: {pods: [launcher-0, worker-0, worker-1]}
  - play: {start: all}
  - play: {exit: launcher-0, code: 1}
  - wait: {condition: Running}
  - hold: {condition: Running}
  - play: {exit: launcher-0, code: 1}
expect:
  outcome: Failed
  objects: [{condition: Failed, match: {reason: {$regex: ^BackoffLimitExceeded}}}, {condition: Running, match: {status: "False"}}]
  never: [{replica: worker-0, replaced: true}]
---
kind: Test
name: mpijob-succeeds-with-its-second-launcher
tags: [restarts]
played: true
job: jobs/probe.yaml
roles: {Launcher: {restartPolicy: Never}, Worker: 1}
patch: {spec: {runPolicy: {backoffLimit: 1}}}
steps:
  - play: {exit: launcher-0, code: 1}
  - wait: [{job: {status: {replicaStatuses: {Launcher: {failed: 1}}}}}, {replica: launcher-0, phase: Pending}]
  - play: {exit: launcher-0}
expect:
  outcome: Succeeded
  objects: [{job: {status: {replicaStatuses: {Launcher: {failed: 1, succeeded: 1}}}}}]
  never: [{condition: Failed}, {replica: worker-0, replaced: true}]
---
kind: Test
name: mpijob-says-why-its-last-launcher-failed
tags: [status]
played: true
job: jobs/probe.yaml
roles: {Launcher: {restartPolicy: Never}}
patch: {spec: {runPolicy: {backoffLimit: 0}}}
tolerates: [evicted-or-preempted]
steps:
  - {patch: {status: {phase: Failed, reason: Shutdown, message: the node went away}}, replica: launcher-0}
expect:
  outcome: Failed
  objects: [{condition: Failed, match: {reason: BackoffLimitExceeded/Shutdown, message: {$regex: the node went away}}}]
---
kind: Test
name: mpijob-fails-at-its-deadline
tags: [deadlines]
played: true
job: jobs/probe.yaml
patch: {spec: {runPolicy: {activeDeadlineSeconds: 2, cleanPodPolicy: Running}}}
steps:
  - wait: [{condition: Failed, match: {reason: DeadlineExceeded}}, {pods: []}]
expect: {outcome: Failed, invariants: strict}
---
kind: Test
name: mpijob-fails-when-a-worker-is-evicted
tags: [outcome]
played: true
tolerates: [evicted-or-preempted]
job: jobs/probe.yaml
steps:
  - wait: {pods: [launcher-0, worker-0, worker-1]}
  - play: {start: all}
  - wait: {condition: Running}
  - {patch: {status: {phase: Failed, reason: Evicted}}, replica: worker-1}
expect:
  outcome: Failed
  objects: [{condition: Failed, match: {reason: MPIJobEvicted}}, {condition: Running, match: {status: "False"}}]
---
kind: Test
name: mpijob-that-an-eviction-has-failed-is-cleaned-up
tags: [outcome, clean-up]
known_failures:
  - {operator: 'v0\.8\.0', reason: "MPI Operator v0.8.0 gives such a job no completionTime, and so leaves its pods running"}
played: true
tolerates: [evicted-or-preempted]
job: jobs/probe.yaml
patch: {spec: {runPolicy: {cleanPodPolicy: All}}}
steps:
  - wait: {pods: [launcher-0, worker-0, worker-1]}
  - play: {start: all}
  - {patch: {status: {phase: Failed, reason: Evicted}}, replica: worker-1}
expect:
  outcome: Failed
  objects: [{job: {status: {completionTime: {$not: null}}}}, {replica: worker-0, absent: true}]
---
kind: Test
name: mpijob-that-has-${{outcome}}-does-not-run-again-without-its-launcher
description: The TTL is the launcher's, and the MPIJob stays.
tags: [outcome, clean-up]
parameters: [{outcome: Succeeded, code: 0}, {outcome: Failed, code: 1}]
played: true
job: jobs/probe.yaml
roles: {Launcher: {restartPolicy: Never}, Worker: 1}
patch: {spec: {runPolicy: {backoffLimit: 0, ttlSecondsAfterFinished: 3600, cleanPodPolicy: All}}}
steps:
  - wait: {object: "job.batch/${{job}}-launcher", match: {spec: {ttlSecondsAfterFinished: 3600, backoffLimit: 0}}}
  - play: {exit: launcher-0, code: "${{code}}"}
  - wait: {condition: "${{outcome}}"}
  - {patch: {spec: {ttlSecondsAfterFinished: 0}}, object: "job.batch/${{job}}-launcher"}
  - wait: [{pods: []}, {object: "job.batch/${{job}}-launcher", absent: true}]
  - scale: {Worker: 2}
expect:
  outcome: ${{outcome}}
  invariants: strict
  objects: [{pods: []}]
---
kind: Test
name: mpijob-launcher-waits-until-every-worker-is-ready
tags: [launcher]
played: true
job: jobs/probe.yaml
patch: {spec: {launcherCreationPolicy: WaitForWorkersReady}}
steps:
  - wait: {pods: [worker-0, worker-1]}
  - play: {start: worker-0}
  - {patch: {status: {phase: Running, conditions: [{type: Ready, status: "False"}]}}, replica: worker-1}
  - wait: {job: {status: {replicaStatuses: {Worker: {active: 2}}}}}
  - hold: [{object: "job.batch/${{job}}-launcher", absent: true}, {condition: Running, absent: true}]
  - {patch: {status: {conditions: [{type: Ready, status: "True"}]}}, replica: worker-1}
  - play: {exit: launcher-0}
expect: {outcome: Succeeded}
