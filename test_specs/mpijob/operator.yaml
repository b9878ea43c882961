# These tests change the operator or inject API faults.
kind: Test
name: mpijob-hosts-carry-the-clusters-domain
tags: [operator, hosts]
operator: {args: [--cluster-domain=example.test]}
played: true
job: jobs/probe.yaml
roles: {Launcher: 1, Worker: 1}
patch: {spec: {runLauncherAsWorker: true}}
steps:
  - play: {start: worker-0}
  - wait:
      object: configmap/${{job}}-config
      match:
        data:
          hostfile: {$regex: '\A(\S+\.svc\.example\.test slots=1\n){2}\Z'}
          discover_hosts.sh: {$regex: 'sh\n(echo \S+\.svc\.example\.test\n){2}\Z'}
  - patch: {spec: {mpiImplementation: Intel}}
  - wait: {object: "configmap/${{job}}-config", match: {data: {hostfile: {$regex: '\A(\S+\.svc\.example\.test:1\n){2}\Z'}}}}
expect: {outcome: Unfinished}
---
kind: Test
name: mpijob-pod-group-follows-its-job
description: One test covers the PodGroup's whole life, because the operator must be rolled out for it.
tags: [operator, volcano, gang_scheduling]
requires: ["addon:volcano"]
operator: {args: [--gang-scheduling=volcano]}
timeout: 600
played: true
job: jobs/probe.yaml
roles:
  Launcher: {}
  Worker: {template: {spec: {containers: [{name: main, resources: {requests: {cpu: 100m, memory: null}}}]}}}
patch:
  metadata: {annotations: {scheduling.volcano.sh/queue-name: default}}
  spec: {runPolicy: {cleanPodPolicy: Running}}
x-member: &member {metadata: {annotations: {scheduling.k8s.io/group-name: "${{job}}"}}, spec: {schedulerName: volcano}}
steps:
  - wait:
      - object: &group podgroup.scheduling.volcano.sh/${{job}}
        match:
          metadata: {ownerReferences: [{kind: MPIJob, name: "${{job}}", controller: true}]}
          # A limit stands for a request that is missing.
          spec: {minMember: 3, queue: default, minResources: {cpu: 210m, memory: 272Mi}}
      - {replica: launcher-0, match: *member}
      - {replica: worker-1, match: *member}
  - scale: {Worker: 3}
  - wait: {object: *group, match: {spec: {minMember: 4, minResources: {cpu: 310m}}}}
  - patch: {spec: {runPolicy: {schedulingPolicy: {minAvailable: 2}}}}
  - wait: {object: *group, match: {spec: {minMember: 2, minResources: {cpu: 110m}}}}
  - patch: {spec: {runPolicy: {schedulingPolicy: {queue: other, priorityClass: high, minResources: {cpu: "1"}}}}}
  - wait: {object: *group, match: {spec: {queue: other, priorityClassName: high, minResources: {$exactly: {cpu: "1"}}}}}
  - suspend: true
  - wait: [{pods: []}, {object: *group, absent: true}]
  - patch: {spec: {runPolicy: {suspend: false, schedulingPolicy: null}, mpiReplicaSpecs: {Worker: null}}}
  - wait: {object: *group, match: {spec: {minMember: 1, minResources: {cpu: 10m}}}}
  - play: {exit: launcher-0}
expect:
  outcome: Succeeded
  objects: [{object: *group, absent: true}]
---
kind: Test
name: mpijob-recovers-when-${{case}}-fails
tags: [operator, robust_controller]
parameters:
  - {case: making-a-worker, write: create pods}
  - {case: making-its-launcher, write: create jobs}
  - {case: deleting-a-worker, write: delete pods}
played: true
job: jobs/probe.yaml
patch: {spec: {runPolicy: {cleanPodPolicy: All}}}
api: [{fail: "${{write}}"}]
steps:
  - wait: {pods: [launcher-0, worker-0, worker-1]}
  - play: {exit: launcher-0}
expect: {outcome: Succeeded, invariants: strict, objects: [{pods: [launcher-0]}]}
---
kind: Test
name: mpijob-is-suspended-though-a-write-of-its-launcher-fails
tags: [operator, suspension]
known_failures:
  - {operator: 'v0\.8\.0', reason: "MPI Operator v0.8.0 edits the launcher in its cache, and so takes the failed write for done"}
played: true
job: jobs/probe.yaml
steps:
  - wait: {pods: [launcher-0, worker-0, worker-1]}
  - play: {start: all}
  - wait: {object: "job.batch/${{job}}-launcher", match: {status: {ready: 1}}}
  - api: {fail: update jobs}
  - suspend: true
  - wait: {condition: Suspended}
expect:
  outcome: Unfinished
  objects: [{object: "job.batch/${{job}}-launcher", match: {spec: {suspend: true}}}]
---
kind: Test
name: mpijob-is-counted-in-the-operators-metrics
tags: [operator, metrics]
operator: {args: [--monitoring-port=8081]}
job: jobs/probe.yaml
roles: {Launcher: 1}
steps:
  - exit: {replica: launcher-0, code: 0}
  - wait: {condition: Succeeded}
  - http: {operator: true, port: 8081, path: /metrics, matches: 'mpi_operator_jobs_created_total [1-9]'}
  - http: {operator: true, port: 8081, path: /metrics, matches: 'mpi_operator_jobs_successful_total [1-9]'}
  - http: {operator: true, port: 8081, path: /metrics, matches: 'mpi_operator_job_info\{launcher="${{job}}-launcher",namespace="${{namespace}}"\} 1'}
expect: {outcome: Succeeded}
