kind: Test
name: trainjob-${{plugin}}-counts-processes-by-${{case}}
tags: [plugins, variables]
variables: {pod_group: {}}
x-torch: &torch {plugin: torch, policy: {torch: {}}, variable: PET_NPROC_PER_NODE, resources: {}, trainer: {}}
x-xgboost: &xgboost {plugin: xgboost, policy: {numNodes: 2, xgboost: {}}, variable: DMLC_NUM_WORKER, resources: {}, trainer: {}}
parameters:
  - {<<: *torch, case: no-resources, count: 1}
  - {<<: *torch, case: the-runtimes-cpus, resources: {requests: {cpu: 3}}, count: 3}
  - {<<: *torch, case: the-runtimes-gpus, resources: {requests: {cpu: 3}, limits: {nvidia.com/gpu: 2}}, count: auto}
  - {<<: *torch, case: its-cpus-over-the-runtimes, resources: {requests: {cpu: 3}}, trainer: {resourcesPerNode: {requests: {cpu: 4}}}, count: 4}
  - {<<: *torch, case: a-cpu-limit, trainer: {resourcesPerNode: {limits: {cpu: 3}}}, count: 3}
  - {<<: *torch, case: the-request-over-the-limit, trainer: {resourcesPerNode: {requests: {cpu: 2}, limits: {cpu: 6}}}, count: 2}
  - {<<: *torch, case: part-of-a-cpu, trainer: {resourcesPerNode: {requests: {cpu: 2500m}}}, count: 3}
  - {<<: *torch, case: only-memory, trainer: {resourcesPerNode: {requests: {memory: 1Gi}}}, count: 1}
  - {<<: *torch, case: its-gpus, trainer: {resourcesPerNode: {limits: {cpu: 3, nvidia.com/gpu: 2}}}, count: auto}
  - {<<: *torch, case: another-makers-gpus, trainer: {resourcesPerNode: {limits: {cpu: 3, amd.com/gpu: 2}}}, count: auto}
  - {<<: *torch, case: cpus-beside-no-gpus, trainer: {resourcesPerNode: {limits: {cpu: 3, nvidia.com/gpu: 0}}}, count: 3}
  - {<<: *torch, case: its-count-over-gpus, trainer: {numProcPerNode: 3, resourcesPerNode: {limits: {nvidia.com/gpu: 2}}}, count: 3}
  - {<<: *xgboost, case: nodes-and-not-cpus, trainer: {resourcesPerNode: {requests: {cpu: 4}}}, count: 2}
  - {<<: *xgboost, case: the-runtimes-gpus, resources: {limits: {nvidia.com/gpu: 2}}, count: 4}
  - <<: *xgboost
    case: its-gpus
    resources: {limits: {nvidia.com/gpu: 2}}
    trainer: {numNodes: 3, resourcesPerNode: {limits: {nvidia.com/gpu: 4}}}
    count: 12
job: jobs/suspended.yaml
manifests: [runtimes/furnished.yaml]
patch: {spec: {trainer: "${{trainer}}"}}
steps:
  - wait: {job: {status: {jobsStatus: [{name: node, suspended: 1}]}}}
expect:
  outcome: Unfinished
  objects:
    - object: job.batch/${{job}}-node-0
      match: {spec: {template: {spec: {containers: [{name: node, env: [{name: "${{variable}}", value: "${{count}}"}]}]}}}}
---
kind: Test
name: trainjob-torch-counts-the-runtimes-gpus-beside-its-own-memory
tags: [plugins, variables]
known_failures:
  - {operator: 'v2\.3\.0', reason: "Trainer v2.3.0 gives the pod the runtime's GPUs, but counts only those of resourcesPerNode"}
variables: {policy: {torch: {}}, pod_group: {}, resources: {limits: {nvidia.com/gpu: 2}}}
job: jobs/suspended.yaml
manifests: [runtimes/furnished.yaml]
patch: {spec: {trainer: {resourcesPerNode: {requests: {memory: 1Gi}}}}}
steps:
  - wait: {job: {status: {jobsStatus: [{name: node, suspended: 1}]}}}
expect:
  outcome: Unfinished
  objects:
    - object: job.batch/${{job}}-node-0
      match: {spec: {template: {spec: {containers: [{name: node, env: [{name: PET_NPROC_PER_NODE, value: auto}]}]}}}}
---
kind: Test
name: trainjob-torch-gives-its-variables-to-the-containers-that-the-runtime-names
tags: [plugins, variables]
variables:
  policy: {torch: {envInjection: {targets: [{jobName: node, containerNames: [prepare]}, {jobName: model-initializer, containerNames: [sidecar]}]}}}
  pod_group: {}
  resources: {}
job: jobs/suspended.yaml
manifests: [runtimes/furnished.yaml]
patch: {spec: {trainer: {numNodes: 3}}}
steps:
  - wait: {job: {status: {jobsStatus: [{name: node, suspended: 1}]}}}
x-env: &env
  - {name: OWN}
  - {name: PET_NNODES, value: 3}
  - {name: PET_NPROC_PER_NODE}
  - {name: PET_NODE_RANK}
  - {name: PET_MASTER_ADDR, value: "${{job}}-node-0-0.${{job}}"}
  - {name: PET_MASTER_PORT}
expect:
  outcome: Unfinished
  objects:
    - object: job.batch/${{job}}-node-0
      match:
        spec:
          template:
            spec:
              initContainers: [{name: prepare, env: *env}]
              containers: [{name: node, env: [{name: PET_NNODES}]}, {name: sidecar, env: {$not: [{name: PET_NNODES}]}}]
    - object: job.batch/${{job}}-model-initializer-0
      match: {spec: {template: {spec: {containers: [{name: sidecar, env: *env}]}}}}
