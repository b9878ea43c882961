apiVersion: kubeflow.org/v2beta1
kind: MPIJob
metadata: {name: demo}
spec:
  sshAuthMountPath: /home/runner/.ssh
  mpiReplicaSpecs:
    Launcher:
      replicas: 1
      template: {spec: {containers: [{name: main, image: "registry.example/mpi:1", command: [mpirun, hostname]}]}}
    Worker:
      replicas: 2
      template: {spec: {containers: [{name: main, image: "registry.example/mpi:1"}]}}
