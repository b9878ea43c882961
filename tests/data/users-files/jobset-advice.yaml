apiVersion: jobset.x-k8s.io/v1alpha2
kind: JobSet
metadata: {name: demo}
spec:
  replicatedJobs:
    - name: workers
      template:
        spec:
          completions: 2
          parallelism: 2
          template: {spec: {restartPolicy: Never, containers: [{name: main, image: "python:3.12"}]}}
