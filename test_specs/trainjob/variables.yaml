kind: Test
name: trainjob-${{framework}}-ranks-meet-through-their-variables
tags: [variables, robust_controller]
variables: {backoff_limit: 0, restart_policy: Never, jobset_restarts: 0}
parameters:
  - {framework: torch, policy: {torch: {}}, given: '"$PET_MASTER_ADDR:$PET_MASTER_PORT" $PET_NODE_RANK $PET_NNODES'}
  - {framework: jax, policy: {jax: {}}, given: '"$JAX_COORDINATOR_ADDRESS" $JAX_PROCESS_ID $JAX_NUM_PROCESSES'}
  - framework: xgboost
    policy: {xgboost: {}}
    given: '"$DMLC_TRACKER_URI:$DMLC_TRACKER_PORT" $DMLC_TASK_ID $DMLC_NUM_WORKER'
job: jobs/plain.yaml
manifests: [runtimes/custom.yaml]
patch: {spec: {trainer: {numNodes: 2, command: [bash, -c, "exec python -m probe.meet ${{given}}"]}}}
expect:
  outcome: Succeeded
  logs:
    - {replica: node-0, matches: ^rank 0 met the ranks 0 1$}
    - {replica: node-1, matches: ^rank 1 met the ranks 0 1$}
---
kind: Test
name: trainjob-torch-has-${{processes}}-processes-a-node-by-${{source}}
tags: [variables]
parameters:
  - {source: its-own-count, processes: 4, trainer: {numProcPerNode: 4}}
  - {source: its-cpus, processes: 2, trainer: {resourcesPerNode: {requests: {cpu: 2}, limits: {cpu: 2}}}}
  - {source: default, processes: 1, trainer: {}}
job: jobs/plain.yaml
manifests: [runtimes/idle.yaml]
patch: {spec: {trainer: "${{trainer}}"}}
steps:
  - wait: {replica: node-0}
expect:
  outcome: Unfinished
  objects:
    - {replica: node-0, match: {spec: {containers: [{env: [{name: PET_NPROC_PER_NODE, value: "${{processes}}"}]}]}}}
---
kind: Test
name: trainjob-with-no-trainer-still-gets-its-variables
tags: [variables]
known_failures:
  - {operator: 'v2\.3\.0', reason: "Trainer v2.3.0 sets a framework's variables only if the job has spec.trainer"}
job: jobs/plain.yaml
manifests: [runtimes/idle.yaml]
patch: {spec: {trainer: null}}
steps:
  - wait: {replica: node-0}
expect:
  outcome: Unfinished
  objects:
    - {replica: node-0, match: {spec: {containers: [{env: [{name: PET_NNODES, value: 2}]}]}}}
---
kind: Test
name: trainjob-all-reduce
description: torchrun starts a process on each of two nodes, which sum a vector over gloo.
tags: [framework]
requires: [builtin-images]
timeout: 900
job: jobs/plain.yaml
manifests: [runtimes/probe.yaml]
patch:
  spec:
    trainer:
      numNodes: 2
      numProcPerNode: 1
      image: builtin:pytorch
      command: [python, -m, torch.distributed.run, -m, torch_workloads.all_reduce]
      resourcesPerNode:
        requests: {cpu: 250m, memory: 512Mi}
        limits: {cpu: 1, memory: 1536Mi}
expect:
  outcome: Succeeded
  logs:
    - {replica: node-0, matches: '^rank 0: all-reduce over 2 processes: \[11, 22, 33\]$'}
    - {replica: node-1, matches: '^rank 1: all-reduce over 2 processes: \[11, 22, 33\]$'}
