# No scheduler answers to its pods, so they stay Pending unless a test plays them.
apiVersion: kubeflow.org/v1
kind: JAXJob
metadata: {name: probe}
spec:
  jaxReplicaSpecs:
    Worker:
      replicas: 1
      template:
        metadata: {labels: {own: kept}, annotations: {own: kept}}
        spec:
          schedulerName: nobody
          containers:
            - name: jax
              image: builtin:probe
              env: [{name: OWN, value: kept}]
              resources: {requests: {cpu: 10m, memory: 16Mi}}
            - {name: sidecar, image: "builtin:probe"}
