apiVersion: trainer.kubeflow.org/v1alpha1
kind: TrainJob
metadata: {name: demo}
spec:
  runtimeRef: {name: torch-distributed}
  trainer: {numProcPerNode: auto}
  podTemplateOverrides:
    - targetJobs: [{name: node}]
      spec: {nodeSelector: {pool: training}}
