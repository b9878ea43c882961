kind: Test
name: multi-gpu-all-reduce
description: One worker sums a vector across two GPUs with NCCL, and each GPU holds the answer.
tags: [tensorflow]
requires: [multi-gpu]
# A new node first pulls gigabytes of CUDA.
timeout: 1200
job:
  apiVersion: kubeflow.org/v1
  kind: TFJob
  metadata: {name: multi-gpu}
  spec:
    tfReplicaSpecs:
      Worker:
        template:
          spec:
            # NCCL may need more shared memory than a container's 64 MiB.
            volumes:
              - {name: memory, emptyDir: {medium: Memory}}
            containers:
              - name: tensorflow
                image: builtin:tensorflow-gpu
                command: [python, -m, workloads.mirrored, GPU]
                volumeMounts: [{name: memory, mountPath: /dev/shm}]
                resources:
                  requests: {cpu: 100m, memory: 512Mi}
                  limits: {cpu: 1, memory: 6Gi, nvidia.com/gpu: 2}
                securityContext:
                  runAsNonRoot: true
                  allowPrivilegeEscalation: false
                  capabilities: {drop: [ALL]}
                  seccompProfile: {type: RuntimeDefault}
expect:
  outcome: Succeeded
  logs:
    - {replica: worker-0, matches: '^all-reduce over 2 GPUs: \[11, 22, 33\]$'}
