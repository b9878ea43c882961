# A test chooses its `kind`. No other test has its name, and no scheduler answers to its pods.
apiVersion: trainer.kubeflow.org/v1alpha1
kind: ${{kind}}
metadata: {name: "${{namespace}}-${{job}}"}
spec:
  mlPolicy: {numNodes: 2, torch: {}}
  template:
    spec:
      replicatedJobs:
        - name: node
          template:
            metadata:
              labels: {trainer.kubeflow.org/trainjob-ancestor-step: trainer}
            spec:
              backoffLimit: 0
              template:
                spec:
                  restartPolicy: Never
                  schedulerName: nobody
                  automountServiceAccountToken: false
                  containers:
                    - name: node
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
