# No scheduler answers to its pods. A test chooses its `mpi` policy, its `pod_group` and its `network`.
apiVersion: trainer.kubeflow.org/v1alpha1
kind: TrainingRuntime
metadata: {name: probe}
spec:
  mlPolicy: {numNodes: 1, mpi: "${{mpi}}"}
  podGroupPolicy: ${{pod_group}}
  template:
    spec:
      network: ${{network}}
      successPolicy: {operator: All, targetReplicatedJobs: [launcher]}
      replicatedJobs:
        - name: launcher
          template:
            metadata:
              labels: {trainer.kubeflow.org/trainjob-ancestor-step: trainer}
            spec:
              backoffLimit: 0
              template:
                spec:
                  restartPolicy: Never
                  schedulerName: nobody
                  volumes: &volumes [{name: scratch, emptyDir: {}}]
                  containers:
                    - &sidecar {name: sidecar, image: "builtin:probe"}
                    - name: node
                      image: builtin:probe
                      command: [mpirun]
                      resources: &resources {requests: {cpu: 10m, memory: 16Mi}}
                      volumeMounts: &mounts [{name: scratch, mountPath: /scratch}]
        - name: node
          template:
            spec:
              template:
                spec:
                  restartPolicy: Never
                  schedulerName: nobody
                  volumes: *volumes
                  containers:
                    - *sidecar
                    - {name: node, image: "builtin:probe", command: [sshd], resources: *resources, volumeMounts: *mounts}
