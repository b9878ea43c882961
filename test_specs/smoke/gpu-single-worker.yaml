kind: Test
name: gpu-single-worker
description: One worker multiplies matrices on a GPU, with no falling back to the CPU.
# A new node first pulls gigabytes of CUDA.
timeout: 1200
job:
  apiVersion: kubeflow.org/v1
  kind: TFJob
  metadata: {name: gpu-single-worker}
  spec:
    tfReplicaSpecs:
      Worker:
        replicas: 1
        template:
          spec:
            containers:
              - name: tensorflow
                image: builtin:tensorflow-gpu
                command: [python, -m, workloads.matmul, GPU]
                resources:
                  requests: {cpu: 250m, memory: 512Mi}
                  limits: {cpu: 1, memory: 4Gi, nvidia.com/gpu: 1}
                securityContext:
                  runAsNonRoot: true
                  allowPrivilegeEscalation: false
                  capabilities: {drop: [ALL]}
                  seccompProfile: {type: RuntimeDefault}
expect:
  outcome: Succeeded
  logs:
    - {replica: worker-0, matches: '^matmul on GPU: sum = 553779200$'}
