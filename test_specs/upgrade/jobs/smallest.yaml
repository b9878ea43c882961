apiVersion: kubeflow.org/v1
kind: TFJob
metadata: {name: carried}
spec:
  tfReplicaSpecs:
    Worker: {replicas: 1, template: {spec: {containers: [{name: tensorflow, image: "builtin:probe"}]}}}
