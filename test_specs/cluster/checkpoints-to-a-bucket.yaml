kind: Test
name: checkpoints-to-a-bucket
description: A worker writes a checkpoint to a bucket with its pod's own identity, reads it back, and removes it.
tags: [tensorflow]
variables: {bucket: null}
timeout: 600
job:
  apiVersion: kubeflow.org/v1
  kind: TFJob
  metadata: {name: bucket}
  spec:
    tfReplicaSpecs:
      Worker:
        template:
          spec:
            containers:
              - name: tensorflow
                image: builtin:tensorflow
                command: [python, -m, workloads.bucket, '${{bucket}}']
                env:
                  # TensorFlow would try each request 11 times, over minutes, before it said what is wrong.
                  - {name: GCS_RETRY_CONFIG_MAX_RETRIES, value: '3'}
                resources:
                  requests: {cpu: 100m, memory: 512Mi}
                  limits: {cpu: 1, memory: 1536Mi}
                securityContext:
                  runAsNonRoot: true
                  allowPrivilegeEscalation: false
                  capabilities: {drop: [ALL]}
                  seccompProfile: {type: RuntimeDefault}
expect:
  outcome: Succeeded
  logs:
    - {replica: worker-0, matches: '^wrote, read back and removed a checkpoint of 262144 weights$'}
