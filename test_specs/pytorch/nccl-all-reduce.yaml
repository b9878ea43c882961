kind: Test
name: pytorch-nccl-all-reduce
description: A master and a worker, each with a GPU or a share of one, sum a vector over NCCL.
tags: [framework]
requires: [gpu-pair]
# A new node first pulls gigabytes of CUDA.
timeout: 1200
job: jobs/probe.yaml
x-training: &training
  spec:
    containers:
      - name: pytorch
        image: builtin:pytorch-gpu
        command: [python, -m, torch.distributed.run, -m, torch_workloads.all_reduce, nccl]
        resources:
          requests: {cpu: 250m, memory: 512Mi}
          limits: {cpu: 1, memory: 4Gi, nvidia.com/gpu: 1}
roles: {Master: {template: *training}, Worker: {template: *training}}
patch: {spec: {nprocPerNode: "1"}}
expect:
  outcome: Succeeded
  logs:
    - {replica: master-0, matches: '^rank 0: all-reduce over 2 processes: \[11, 22, 33\]$'}
    - {replica: worker-0, matches: '^rank 1: all-reduce over 2 processes: \[11, 22, 33\]$'}
