apiVersion: kubeflow.org/v1
kind: PyTorchJob
metadata: {name: demo}
spec:
  pytorchReplicaSpecs:
    Worker:
      replicas: ${WORKERS}
      template:
        spec:
          containers:
            - name: pytorch
              image: python:3.12
