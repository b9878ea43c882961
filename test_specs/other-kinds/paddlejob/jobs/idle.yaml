# No scheduler answers to its pods, so they stay Pending unless a test plays them.
apiVersion: kubeflow.org/v1
kind: PaddleJob
metadata: {name: probe}
spec:
  paddleReplicaSpecs:
    Master:
      replicas: 1
      template:
        metadata: {labels: {own: kept}, annotations: {own: kept}}
        spec:
          schedulerName: nobody
          containers:
            - name: paddle
              image: builtin:probe
              env: [{name: OWN, value: kept}]
              resources: {requests: {cpu: 10m, memory: 16Mi}}
            - {name: sidecar, image: "builtin:probe"}
