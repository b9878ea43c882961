kind: Test
name: finds-workers-through-the-api
description: Two workers ignore TF_CONFIG, find each other by their labels with KubernetesClusterResolver, and sum a vector.
tags: [tensorflow]
timeout: 600
manifests:
  - apiVersion: v1
    kind: ServiceAccount
    metadata: {name: pod-lister}
  - apiVersion: rbac.authorization.k8s.io/v1
    kind: Role
    metadata: {name: pod-lister}
    rules: [{apiGroups: [''], resources: [pods], verbs: [list]}]
  - apiVersion: rbac.authorization.k8s.io/v1
    kind: RoleBinding
    metadata: {name: pod-lister}
    roleRef: {apiGroup: rbac.authorization.k8s.io, kind: Role, name: pod-lister}
    subjects: [{kind: ServiceAccount, name: pod-lister}]
job:
  apiVersion: kubeflow.org/v1
  kind: TFJob
  metadata: {name: discover}
  spec:
    successPolicy: AllWorkers
    tfReplicaSpecs:
      Worker:
        replicas: 2
        template:
          spec:
            serviceAccountName: pod-lister
            containers:
              - name: tensorflow
                image: builtin:tensorflow
                command: [python, -m, workloads.discover]
                args:
                  - --selector=training.kubeflow.org/job-name=${{job}},training.kubeflow.org/replica-type=worker
                  - --workers=2
                  - --own-ip=$(POD_IP)
                env:
                  - {name: POD_IP, valueFrom: {fieldRef: {fieldPath: status.podIP}}}
                resources:
                  requests: {cpu: 100m, memory: 512Mi}
                  limits: {cpu: 1, memory: 1536Mi}
                securityContext:
                  runAsNonRoot: true
                  allowPrivilegeEscalation: false
                  capabilities: {drop: [ALL]}
                  seccompProfile: {type: RuntimeDefault}
expect:
  outcome: Succeeded
  logs:
    - {replica: worker-0, matches: '^resolved as worker 0 of \S+ \S+$'}
    - {replica: worker-1, matches: '^resolved as worker 1 of \S+ \S+$'}
    - {replica: worker-0, matches: &sum '^all-reduce over 2 workers: \[11, 22, 33\]$'}
    - {replica: worker-1, matches: *sum}
