apiVersion: trainer.kubeflow.org/v1alpha1
kind: TrainJob
metadata: {name: demo}
spec:
  runtimeRef: {name: torch-distributed}
  initializer:
    dataset: {storageURI: "hf://example/data"}
  trainer:
    env: [{name: EPOCHS, value: 3}]
    resourcesPerNode:
      requests: {cpu: 8}
      limits: {cpu: 2, memory: 4GB}
