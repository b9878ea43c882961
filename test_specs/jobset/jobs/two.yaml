# Its replicas are leader-0, worker-0 and worker-1-0: one Job of the first replicated job, and two of the second.
apiVersion: jobset.x-k8s.io/v1alpha2
kind: JobSet
metadata: {name: set}
spec:
  replicatedJobs:
    - name: leader
      template: &template
        spec:
          completions: 1
          parallelism: 1
          backoffLimit: 0
          template:
            spec:
              restartPolicy: Never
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
    - name: worker
      replicas: 2
      template: *template
