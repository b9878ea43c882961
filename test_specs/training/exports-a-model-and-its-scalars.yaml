kind: Test
name: exports-a-model-and-its-scalars
description: A job leaves a SavedModel that another pod predicts from, and a falling loss that TensorBoard serves.
tags: [tensorflow]
requires: [storage]
variables: {volume_group: 65532}
timeout: 900
manifests:
  - apiVersion: v1
    kind: PersistentVolumeClaim
    metadata: {name: outputs}
    spec:
      accessModes: [ReadWriteOnce]
      resources: {requests: {storage: 1Gi}}
job:
  apiVersion: kubeflow.org/v1
  kind: TFJob
  metadata: {name: export}
  spec:
    tfReplicaSpecs:
      Worker:
        template:
          spec: &pod
            securityContext: {fsGroup: '${{volume_group}}'}
            volumes:
              - {name: shared, persistentVolumeClaim: {claimName: outputs}}
            containers:
              - &container
                name: tensorflow
                image: builtin:tensorflow
                command: [python, -m, workloads.export, /shared/model, /shared/logs]
                volumeMounts: [{name: shared, mountPath: /shared}]
                resources:
                  requests: {cpu: 100m, memory: 512Mi}
                  limits: {cpu: 1, memory: 1536Mi}
                securityContext:
                  runAsNonRoot: true
                  allowPrivilegeEscalation: false
                  capabilities: {drop: [ALL]}
                  seccompProfile: {type: RuntimeDefault}
# One pod after another, since most clusters can attach a volume to only one node at a time.
steps:
  - wait: {condition: Succeeded}
  - create:
      apiVersion: v1
      kind: Pod
      metadata: {name: predict}
      spec:
        <<: *pod
        restartPolicy: Never
        containers:
          - <<: *container
            command: [python, -m, workloads.predict, /shared/model]
  - wait: {object: pod/predict, match: {status: {phase: {$regex: Succeeded|Failed}}}}
  - wait: {object: pod/predict, logs: '^all 100 predictions are correct$'}
    within: 20
  - create:
      apiVersion: v1
      kind: Pod
      metadata: {name: tensorboard}
      spec:
        <<: *pod
        restartPolicy: Never
        containers:
          - <<: *container
            command: [python, -m, tensorboard.main, --logdir=/shared/logs, --bind_all, --port=6006, --load_fast=false]
  # Rows of [time, epoch, loss]: ten epochs, from above 1 to below 0.0001.
  - http:
      pod: tensorboard
      port: 6006
      path: /data/plugin/scalars/scalars?run=train&tag=epoch_loss
      matches: '^\[\[[\d.]+, 0, [1-9][\d.]+\](, \[[^]]+\]){8}, \[[\d.]+, 9, [\d.]+e-\d+\]\]$'
expect:
  outcome: Succeeded
  logs:
    - {replica: worker-0, matches: '^exported after 10 epochs$'}
