apiVersion: kubeflow.org/v2beta1
kind: MPIJob
metadata: {name: mpi}
spec:
  mpiReplicaSpecs:
    Launcher:
      template: &template
        spec:
          automountServiceAccountToken: false
          containers:
            - name: main
              image: builtin:probe
              command: [python, -m, probe]
              resources:
                requests: {cpu: 10m, memory: 16Mi}
                limits: {cpu: 500m, memory: 128Mi}
              securityContext:
                runAsNonRoot: true
                allowPrivilegeEscalation: false
                capabilities: {drop: [ALL]}
                seccompProfile: {type: RuntimeDefault}
    Worker:
      replicas: 2
      template: *template
