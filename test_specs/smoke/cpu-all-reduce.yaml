kind: Test
name: cpu-all-reduce
description: Two workers find each other through TF_CONFIG and their services, and sum a vector.
job:
  apiVersion: kubeflow.org/v1
  kind: TFJob
  metadata: {name: cpu-all-reduce}
  spec:
    successPolicy: AllWorkers
    tfReplicaSpecs:
      Worker:
        replicas: 2
        template:
          spec:
            containers:
              - name: tensorflow
                image: builtin:tensorflow
                command: [python, -m, workloads.all_reduce]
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
    - {replica: worker-0, matches: '^all-reduce over 2 workers: \[11, 22, 33\]$'}
    - {replica: worker-1, matches: '^all-reduce over 2 workers: \[11, 22, 33\]$'}
