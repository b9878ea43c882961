kind: Test
name: fetches-a-url
description: A worker looks up a host outside the cluster and fetches from it.
variables: {url: null}
timeout: 600
job:
  apiVersion: kubeflow.org/v1
  kind: TFJob
  metadata: {name: fetch}
  spec:
    tfReplicaSpecs:
      Worker:
        template:
          spec:
            containers:
              - name: tensorflow
                image: builtin:tensorflow
                command: [python, -m, workloads.fetch, '${{url}}']
                resources:
                  requests: {cpu: 100m, memory: 64Mi}
                  limits: {cpu: 1, memory: 256Mi}
                securityContext:
                  runAsNonRoot: true
                  allowPrivilegeEscalation: false
                  capabilities: {drop: [ALL]}
                  seccompProfile: {type: RuntimeDefault}
expect:
  outcome: Succeeded
  logs:
    - {replica: worker-0, matches: '^resolved \S+ to '}
    - {replica: worker-0, matches: '^fetched \d+ bytes from \S+: HTTP 2\d\d$'}
