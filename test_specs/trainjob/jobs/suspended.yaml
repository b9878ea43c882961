# A suspended job has its JobSet and Jobs, which show all that Trainer decides, and needs no pods.
apiVersion: trainer.kubeflow.org/v1alpha1
kind: TrainJob
metadata: {name: probe}
spec:
  runtimeRef: {name: probe, kind: TrainingRuntime}
  suspend: true
  trainer: {}
