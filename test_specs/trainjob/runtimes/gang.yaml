# No scheduler answers to its pods. A test chooses its `pod_group` and their `priority`.
apiVersion: trainer.kubeflow.org/v1alpha1
kind: TrainingRuntime
metadata: {name: probe}
spec:
  mlPolicy: {numNodes: 2, torch: {}}
  podGroupPolicy: ${{pod_group}}
  template:
    spec:
      replicatedJobs:
        - name: node
          template:
            metadata:
              labels: {trainer.kubeflow.org/trainjob-ancestor-step: trainer}
            spec:
              template:
                spec:
                  schedulerName: nobody
                  priorityClassName: ${{priority}}
                  containers: [{name: node, image: "builtin:probe", resources: {requests: {cpu: 10m, memory: 16Mi}}}]
