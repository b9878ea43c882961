kind: Test
name: resumes-from-a-checkpoint
description: A worker is killed, and training goes on from a shared volume to the weights of an uninterrupted run.
tags: [tensorflow]
requires: [storage]
variables: {volume_group: 65532}
timeout: 900
manifests:
  - apiVersion: v1
    kind: PersistentVolumeClaim
    metadata: {name: checkpoints}
    spec:
      accessModes: [ReadWriteOnce]
      resources: {requests: {storage: 1Gi}}
job:
  apiVersion: kubeflow.org/v1
  kind: TFJob
  metadata: {name: resume}
  spec:
    successPolicy: AllWorkers
    tfReplicaSpecs:
      Worker:
        replicas: 2
        restartPolicy: ExitCode
        template:
          metadata:
            labels: {uses-volume-of: '${{job}}'}
          spec:
            # Most clusters can attach a volume to only one node at a time.
            affinity:
              podAffinity:
                requiredDuringSchedulingIgnoredDuringExecution:
                  - topologyKey: kubernetes.io/hostname
                    labelSelector: {matchLabels: {uses-volume-of: '${{job}}'}}
            securityContext: {fsGroup: '${{volume_group}}'}
            volumes:
              - {name: shared, persistentVolumeClaim: {claimName: checkpoints}}
            containers:
              - name: tensorflow
                image: builtin:tensorflow
                command: [python, -m, workloads.resume, /shared/checkpoints]
                env:
                  # A replaced pod has a new address, and gRPC would wait 30 s before it looked the name up again.
                  - name: TF_GRPC_DEFAULT_OPTIONS
                    value: grpc.dns_min_time_between_resolutions_ms=1000,grpc.max_reconnect_backoff_ms=1000
                volumeMounts: [{name: shared, mountPath: /shared}]
                resources:
                  requests: {cpu: 100m, memory: 512Mi}
                  limits: {cpu: 1, memory: 1536Mi}
                securityContext:
                  runAsNonRoot: true
                  allowPrivilegeEscalation: false
                  capabilities: {drop: [ALL]}
                  seccompProfile: {type: RuntimeDefault}
steps:
  - wait: {replica: worker-0, logs: '^saved step 20$'}
  - exit: {replica: worker-1, code: 137}
  - wait: {replica: worker-1, replaced: true}
  - wait: {replica: worker-1, logs: '^resumed from step 20$'}
expect:
  outcome: Succeeded
  logs:
    - {replica: worker-0, matches: '^resumed from step 20$'}
    - {replica: worker-0, matches: &finished '^finished step 40 on 2 workers with the weights of an uninterrupted run$'}
    - {replica: worker-1, matches: *finished}
