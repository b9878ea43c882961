kind: Test
name: cpu-single-worker
description: One worker multiplies matrices and gets the right product.
job:
  apiVersion: kubeflow.org/v1
  kind: TFJob
  metadata: {name: cpu-single-worker}
  spec:
    tfReplicaSpecs:
      Worker:
        replicas: 1
        template:
          spec:
            containers:
              - name: tensorflow
                image: builtin:tensorflow
                command: [python, -m, workloads.matmul, CPU]
                resources:
                  requests: {cpu: 250m, memory: 512Mi}
                  limits: {cpu: 1, memory: 1536Mi}
                securityContext:
                  runAsNonRoot: true
                  allowPrivilegeEscalation: false
                  capabilities: {drop: [ALL]}
                  seccompProfile: {type: RuntimeDefault}
expect:
  outcome: Succeeded
  logs:
    - {replica: worker-0, matches: '^matmul on CPU: sum = 553779200$'}
