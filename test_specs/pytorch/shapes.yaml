kind: Test
name: pytorch-processes-reach-every-pod-of-${{shape}}
tags: [variables, shapes]
x-master: &master {Master: 1, Worker: 2}
x-bounds: &bounds {minReplicas: 1, maxReplicas: 3}
parameters:
  - {shape: a-lone-master, roles: {Master: 1}, spec: {nprocPerNode: "2"}, replica: master-0, count: 2, nodes: 1, world: [{name: WORLD_SIZE, value: 2}]}
  - {shape: a-lone-worker, roles: {Worker: 1}, spec: {nprocPerNode: "2"}, replica: worker-0, count: 2, nodes: 1, world: [{}]}
  - {shape: workers, roles: {Worker: 2}, spec: {nprocPerNode: gpu}, replica: worker-1, count: gpu, nodes: 2, world: [{}]}
  - {shape: workers-by-default, roles: {Worker: 2}, spec: {runPolicy: {}}, replica: worker-1, count: auto, nodes: 2, world: [{}]}
  - {shape: a-master-and-workers, roles: *master, spec: {nprocPerNode: cpu}, replica: worker-1, count: cpu, nodes: 3, world: [{name: WORLD_SIZE, value: 3}]}
  - {shape: an-elastic-job, roles: {Worker: 2}, spec: {nprocPerNode: "2", elasticPolicy: *bounds}, replica: worker-1, count: 2, nodes: "1:3", world: [{}]}
  - {shape: an-elastic-job-by-default, roles: {Worker: 2}, spec: {elasticPolicy: {minReplicas: 2}}, replica: worker-1, count: auto, nodes: "2:2", world: [{}]}
  - {shape: an-elastic-job-by-its-policy, roles: {Worker: 2}, spec: {elasticPolicy: {<<: *bounds, nProcPerNode: 2}}, replica: worker-1, count: 2, nodes: "1:3", world: [{}]}
  - shape: an-elastic-job-with-a-master
    roles: *master
    spec: {nprocPerNode: "2", elasticPolicy: *bounds}
    replica: master-0
    count: 2
    nodes: "1:3"
    world: [{name: WORLD_SIZE, value: 6}, {name: RANK, value: 0}, {name: PET_RDZV_BACKEND}]
job: jobs/idle.yaml
roles: ${{roles}}
patch: {spec: "${{spec}}"}
steps:
  - wait: {replica: "${{replica}}"}
expect:
  outcome: Unfinished
  objects:
    - replica: ${{replica}}
      match:
        spec:
          containers:
            - env:
                - {name: PET_NPROC_PER_NODE, value: "${{count}}"}
                - {name: PET_NNODES, value: "${{nodes}}"}
                - {name: PYTHONUNBUFFERED, value: 1}
    - {replica: "${{replica}}", match: {spec: {containers: [{env: "${{world}}"}]}}}
    - {replica: "${{replica}}", match: {spec: {containers: [{env: {$not: [{name: PET_NNODES}, {name: PET_NNODES}]}}]}}}
    - {replica: "${{replica}}", match: {spec: {containers: [{env: {$not: [{name: PET_NPROC_PER_NODE}, {name: PET_NPROC_PER_NODE}]}}]}}}
---
kind: Test
name: pytorch-elastic-job-that-${{case}}
tags: [elastic, variables, shapes]
parameters:
  - {case: stands-alone-says-so, standalone: true, env: [{name: PET_STANDALONE}]}
  - {case: does-not-stand-alone-says-nothing, standalone: false, env: {$not: [{name: PET_STANDALONE}]}}
job: jobs/idle.yaml
roles: {Worker: {template: {spec: {containers: [{name: pytorch, ports: [{name: pytorchjob-port, containerPort: 3000}]}]}}}}
patch: {spec: {elasticPolicy: {standalone: "${{standalone}}", maxRestarts: 0}}}
steps:
  - wait: {replica: worker-0}
expect:
  outcome: Unfinished
  objects:
    - {replica: worker-0, match: {spec: {containers: [{env: "${{env}}"}]}}}
    - replica: worker-0
      match:
        metadata: {labels: {training.kubeflow.org/job-role: master}}
        spec: {containers: [{env: [{name: PET_RDZV_ENDPOINT, value: "${{job}}-worker-0:3000"}, {name: PET_MAX_RESTARTS, value: 0}]}]}
    - {object: "horizontalpodautoscaler/${{job}}", absent: true}
---
kind: Test
name: pytorch-a-worker-gives-up-on-its-master-and-keeps-what-is-its-own
tags: [pods, shapes]
job: jobs/idle.yaml
roles:
  Master: 1
  Worker:
    template:
      spec:
        initContainers: [{name: own, image: "builtin:probe", command: [own]}]
        containers: [{name: pytorch, env: [{name: OWN, value: kept}], ports: [{name: own, containerPort: 3000}]}]
steps:
  - wait: {pods: [master-0, worker-0]}
expect:
  outcome: Unfinished
  objects:
    - replica: worker-0
      match:
        spec:
          containers: [{env: [{name: OWN, value: kept}], ports: [{containerPort: 3000}, {containerPort: 23456}]}]
          initContainers:
            - {name: own, command: {$exactly: [own]}, env: null}
            - name: init-pytorch
              # Its tries are limited, and it fails once they are spent. Otherwise training would start with no master.
              command: {$regex: 'seq [1-9]\d+.*sleep.*done; *exit (1|\$)'}
              imagePullPolicy: IfNotPresent
              # A namespace with a quota takes no container without these.
              resources: {requests: &both {cpu: {$not: null}, memory: {$not: null}}, limits: *both}
---
kind: Test
name: pytorch-autoscaler-follows-the-job-from-suspension-to-new-bounds
tags: [elastic, scaling, suspension, shapes]
job: jobs/idle.yaml
x-metrics: &metrics [{type: Resource, resource: {name: cpu, target: {type: Utilization, averageUtilization: 80}}}]
patch: {spec: {runPolicy: {suspend: true}, elasticPolicy: {minReplicas: 1, maxReplicas: 3, metrics: *metrics}}}
x-autoscaler: &autoscaler "horizontalpodautoscaler/${{job}}"
steps:
  - wait: {condition: Suspended}
  - {hold: {object: *autoscaler, absent: true}, for: 1}
  - patch: {spec: {runPolicy: {suspend: false}, elasticPolicy: {maxReplicas: 4}}}
  - wait:
      object: *autoscaler
      match:
        metadata: {ownerReferences: [{kind: PyTorchJob, controller: true}]}
        spec: {maxReplicas: 4, metrics: *metrics, scaleTargetRef: {apiVersion: kubeflow.org/v1, kind: PyTorchJob}}
  - patch: {spec: {elasticPolicy: {maxReplicas: 5}}}
expect:
  outcome: Unfinished
  objects: [{object: *autoscaler, match: {spec: {minReplicas: 1, maxReplicas: 5}}}]
---
kind: Test
name: pytorch-elastic-job-runs-on-while-a-surplus-worker-terminates-under-${{policy}}
tags: [elastic, scaling, shapes]
parameters: [{policy: Never}, {policy: OnFailure}]
played: true
job: jobs/idle.yaml
roles: {Worker: {replicas: 2, restartPolicy: "${{policy}}"}}
patch: {spec: {elasticPolicy: {minReplicas: 1, maxReplicas: 2}}}
steps:
  - play: {start: all}
  - wait: {job: {status: {replicaStatuses: {Worker: {active: 2}}}}}
  - play: {linger: worker-1}
  - scale: {Worker: 1}
  - wait: [{job: {status: {replicaStatuses: {Worker: {active: 1}}}}}, {services: [worker-0]}]
  - play: {stop: worker-1}
  - wait: [{pods: [worker-0]}, {condition: Running}, {job: {status: {replicaStatuses: {Worker: {active: 1, failed: null}}}}}]
expect:
  outcome: Unfinished
  never: [{condition: Failed}, {condition: Restarting}, {replica: worker-0, replaced: true}]
---
kind: Test
name: pytorch-${{shape}}-fails-with-${{replica}}
tags: [outcome, shapes]
parameters:
  - {shape: a-job-with-a-master, roles: {Master: 1, Worker: 2}, elastic: null, replica: worker-1}
  - {shape: an-elastic-job, roles: {Worker: 2}, elastic: {minReplicas: 1, maxReplicas: 2}, replica: worker-1}
played: true
job: jobs/idle.yaml
roles: ${{roles}}
patch: {spec: {elasticPolicy: "${{elastic}}"}}
steps:
  - wait: {replica: "${{replica}}"}
  - play: {exit: "${{replica}}", code: 1}
expect:
  outcome: Failed
  objects: [{job: {status: {completionTime: {$not: null}, replicaStatuses: {Worker: {failed: 1}}}}}]
---
kind: Test
name: pytorch-elastic-job-with-a-master-waits-for-the-master
tags: [elastic, outcome, shapes]
played: true
job: jobs/idle.yaml
roles: {Master: 1, Worker: 2}
patch: {spec: {elasticPolicy: {minReplicas: 1, maxReplicas: 2}}}
steps:
  - play: {start: all}
  - play: {exit: worker-1, code: 0}
  - wait: [{condition: Running}, {job: {status: {replicaStatuses: {Worker: {succeeded: 1}}}}}]
  - play: {exit: master-0, code: 0}
expect:
  outcome: Succeeded
  order: [{replica: master-0, phase: Succeeded}, {condition: Succeeded}]
