# This sets everything that a job can override, and has containers and jobs that an override must not reach.
# No scheduler answers to its pods. A test chooses its `policy`, its `pod_group` and the node's `resources`.
apiVersion: trainer.kubeflow.org/v1alpha1
kind: TrainingRuntime
metadata: {name: probe}
spec:
  mlPolicy: ${{policy}}
  podGroupPolicy: ${{pod_group}}
  template:
    metadata:
      labels: {kept: runtime, shared: runtime}
      annotations: {kept: runtime, shared: runtime}
    spec:
      replicatedJobs:
        - name: dataset-initializer
          template:
            metadata:
              labels: {trainer.kubeflow.org/trainjob-ancestor-step: dataset-initializer}
            spec:
              template:
                spec:
                  schedulerName: nobody
                  volumes: &store [{name: initializer, emptyDir: {}}]
                  containers:
                    - &sidecar
                      name: sidecar
                      image: builtin:probe
                      command: [watch]
                      env: [{name: OWN, value: sidecar}]
                      resources: {requests: {cpu: 1m}}
                    - name: dataset-initializer
                      image: builtin:probe
                      env: [{name: STORAGE_URI, value: "hf://runtime/dataset"}, {name: KEPT, value: runtime}]
                      envFrom: [{configMapRef: {name: kept, optional: true}}]
                      volumeMounts: &mounts [{name: initializer, mountPath: /workspace}]
        - name: model-initializer
          template:
            metadata:
              labels: {trainer.kubeflow.org/trainjob-ancestor-step: model-initializer}
            spec:
              template:
                spec:
                  schedulerName: nobody
                  volumes: *store
                  containers:
                    - *sidecar
                    - name: model-initializer
                      image: builtin:probe
                      env: [{name: STORAGE_URI, value: "hf://runtime/model"}, {name: KEPT, value: runtime}]
                      envFrom: [{configMapRef: {name: kept, optional: true}}]
                      volumeMounts: *mounts
        - name: node
          template:
            metadata:
              labels: {trainer.kubeflow.org/trainjob-ancestor-step: trainer, kept: runtime}
              annotations: {kept: runtime}
            spec:
              backoffLimit: 4
              template:
                metadata:
                  labels: {kept: runtime, shared: runtime}
                  annotations: {kept: runtime, shared: runtime}
                spec:
                  schedulerName: nobody
                  nodeSelector: {kept: runtime, shared: runtime}
                  tolerations: [{key: runtime, operator: Exists}]
                  imagePullSecrets: [{name: runtime}]
                  securityContext: {fsGroup: 7}
                  terminationGracePeriodSeconds: 11
                  volumes: *store
                  initContainers:
                    - {name: prepare, image: "builtin:probe", command: [prepare], env: [{name: OWN, value: prepare}]}
                  containers:
                    - *sidecar
                    - name: node
                      image: builtin:probe
                      command: [runtime-command]
                      args: [runtime-argument]
                      env: [{name: KEPT, value: runtime}, {name: SHARED, value: runtime}]
                      ports: [{name: metrics, containerPort: 9090}]
                      resources: ${{resources}}
                      securityContext: {runAsNonRoot: true}
                      volumeMounts: *mounts
        - name: exporter
          replicas: 2
          template:
            spec:
              parallelism: 2
              completions: 2
              template:
                spec:
                  schedulerName: nobody
                  containers:
                    - {name: node, image: "builtin:probe", command: [export], resources: {requests: {cpu: 2m}}}
