kind: Test
name: pytorch-elastic-nodes-are-${{least}}-to-${{most}}-given-${{given}}
tags: [elastic, variables]
parameters:
  - {given: both-bounds, policy: {minReplicas: 1, maxReplicas: 3}, least: 1, most: 3}
  - {given: one-bound, policy: {maxReplicas: 4}, least: 4, most: 4}
  - {given: no-bound, policy: {}, least: 2, most: 2}
job: jobs/idle.yaml
roles: {Worker: 2}
patch: {spec: {elasticPolicy: "${{policy}}"}}
steps:
  - wait: {replica: worker-1}
expect:
  outcome: Unfinished
  objects:
    - replica: worker-1
      match:
        spec:
          containers:
            - env:
                - {name: PET_NNODES, value: "${{least}}:${{most}}"}
                - {name: PET_RDZV_ENDPOINT, value: "${{job}}-worker-0:23456"}
                - {name: PET_RDZV_BACKEND, value: c10d}
---
kind: Test
name: pytorch-elastic-options-reach-torchrun
tags: [elastic, variables]
job: jobs/idle.yaml
patch:
  spec:
    elasticPolicy:
      rdzvBackend: etcd
      rdzvHost: store
      rdzvPort: 2379
      rdzvId: first
      rdzvConf: [{key: timeout, value: "30"}, {key: protocol, value: http}]
      maxRestarts: 5
steps:
  - wait: {replica: worker-0}
expect:
  outcome: Unfinished
  objects:
    - replica: worker-0
      match:
        spec:
          containers:
            - env:
                - {name: PET_RDZV_BACKEND, value: etcd}
                - {name: PET_RDZV_ENDPOINT, value: "store:2379"}
                - {name: PET_RDZV_ID, value: first}
                - {name: PET_RDZV_CONF, value: "timeout=30,protocol=http"}
                - {name: PET_MAX_RESTARTS, value: 5}
---
kind: Test
name: pytorch-elastic-job-succeeds-with-any-worker
tags: [elastic, outcome]
job: jobs/probe.yaml
roles: {Worker: 2}
patch: {spec: {elasticPolicy: {minReplicas: 1, maxReplicas: 2}}}
steps:
  - wait: {job: {status: {replicaStatuses: {Worker: {active: 2}}}}}
  - exit: {replica: worker-1, code: 0}
  - wait: {condition: Succeeded}
expect: {outcome: Succeeded}
---
kind: Test
name: pytorch-elastic-job-grows-and-shrinks-around-its-first-worker
tags: [elastic, scaling]
job: jobs/idle.yaml
patch: {spec: {elasticPolicy: {minReplicas: 1, maxReplicas: 3}}}
steps:
  - wait: {condition: Created}
  - scale: {Worker: 3}
  - wait: [{pods: &three [worker-0, worker-1, worker-2]}, {services: *three}]
  - scale: {Worker: 2}
  - wait: [{pods: &two [worker-0, worker-1]}, {services: *two}]
expect:
  outcome: Unfinished
  never: [{replica: worker-0, replaced: true}, {replica: worker-1, replaced: true}]
---
kind: Test
name: pytorch-elastic-metrics-make-an-autoscaler-until-suspended
tags: [elastic, scaling, suspension]
job: jobs/idle.yaml
patch:
  spec:
    elasticPolicy:
      minReplicas: 1
      maxReplicas: 3
      metrics: [{type: Resource, resource: {name: cpu, target: {type: Utilization, averageUtilization: 80}}}]
steps:
  - wait:
      object: horizontalpodautoscaler/${{job}}
      match: {spec: {minReplicas: 1, maxReplicas: 3, scaleTargetRef: {kind: PyTorchJob, name: "${{job}}"}}}
  - suspend: true
  - wait: {object: "horizontalpodautoscaler/${{job}}", absent: true}
expect: {outcome: Unfinished}
