kind: Test
name: each-replica-gets-a-pod-and-a-service-in-the-jobs-namespace
description: That is never the operator's own namespace, as each test has another.
tags: [pods, services]
job: jobs/idle.yaml
roles: {Chief: 1, Evaluator: 1, PS: 2, Worker: 2}
steps:
  - wait: {condition: Created}
expect:
  outcome: Unfinished
  objects:
    - pods: &all [chief-0, evaluator-0, ps-0, ps-1, worker-0, worker-1]
    - services: *all
    - {replica: ps-1, match: &named {metadata: {name: "${{job}}-ps-1", namespace: "${{namespace}}"}}}
    - {service: ps-1, match: *named}
---
kind: Test
name: a-lone-replica-gets-a-service-too
tags: [services]
job: jobs/idle.yaml
steps:
  - wait: {condition: Created}
expect:
  outcome: Unfinished
  objects: [{services: [worker-0]}]
---
kind: Test
name: pods-and-services-are-labelled
tags: [pods, services]
job: jobs/idle.yaml
roles: {PS: 2, Worker: 1}
steps:
  - wait: {condition: Created}
expect:
  outcome: Unfinished
  objects:
    - replica: ps-1
      match: &labelled
        metadata:
          labels:
            training.kubeflow.org/operator-name: tfjob-controller
            training.kubeflow.org/job-name: ${{job}}
            training.kubeflow.org/replica-type: ps
            training.kubeflow.org/replica-index: "1"
    - {service: ps-1, match: *labelled}
---
kind: Test
name: the-master-label-goes-on-${{leader}}
tags: [pods]
parameters:
  - {leader: chief-0, other: worker-0, roles: {Chief: 1, Worker: 1}}
  - {leader: master-0, other: worker-0, roles: {Master: 1, Worker: 1}}
  - {leader: worker-0, other: worker-1, roles: {Worker: 2}}
job: jobs/idle.yaml
roles: ${{roles}}
steps:
  - wait: {condition: Created}
expect:
  outcome: Unfinished
  objects:
    - {replica: "${{leader}}", match: {metadata: {labels: {training.kubeflow.org/job-role: master}}}}
    - {replica: "${{other}}", match: &unmarked {metadata: {labels: {training.kubeflow.org/job-role: null}}}}
    - {service: "${{leader}}", match: *unmarked}
---
kind: Test
name: the-templates-metadata-reaches-the-pod
description: But for its name, and for labels that the operator sets itself.
tags: [pods]
job: jobs/idle.yaml
roles:
  Worker:
    template:
      metadata:
        name: ignored
        labels: {team: vision, training.kubeflow.org/replica-index: "7"}
        annotations: {note: kept}
        # Kubernetes removes this one by itself.
        finalizers: [foregroundDeletion]
steps:
  - wait: {condition: Created}
expect:
  outcome: Unfinished
  objects:
    - replica: worker-0
      match:
        metadata:
          name: ${{job}}-worker-0
          labels: {team: vision, training.kubeflow.org/replica-index: "0"}
          annotations: {note: kept}
          finalizers: [foregroundDeletion]
---
kind: Test
name: the-jobs-own-metadata-does-not-reach-the-pod
tags: [pods]
job: jobs/idle.yaml
patch: {metadata: {labels: {only-on: the-job}, annotations: {only-on: the-job}}}
steps:
  - wait: {condition: Created}
expect:
  outcome: Unfinished
  objects:
    - {replica: worker-0, match: {metadata: {labels: {only-on: null}, annotations: {only-on: null}}}}
---
kind: Test
name: resources-and-gpus-pass-through
description: No GPU is needed, as the pod is never scheduled.
tags: [pods]
job: jobs/idle.yaml
roles:
  Worker: {template: {spec: {containers: [{name: tensorflow, resources: {limits: {nvidia.com/gpu: 2}}}]}}}
steps:
  - wait: {condition: Created}
expect:
  outcome: Unfinished
  objects:
    - replica: worker-0
      match:
        spec:
          initContainers: null
          containers:
            - name: tensorflow
              resources: {requests: {cpu: 10m}, limits: {memory: 128Mi, "${{gpu_resource}}": 2}}
---
kind: Test
name: placement-and-volumes-pass-through
tags: [pods]
job: jobs/idle.yaml
roles:
  Worker:
    template:
      spec:
        nodeSelector: {pool: training}
        tolerations: [{key: dedicated, operator: Exists}]
        volumes: [{name: scratch, emptyDir: {}}]
        containers: [{name: tensorflow, volumeMounts: [{name: scratch, mountPath: /scratch}]}]
steps:
  - wait: {condition: Created}
expect:
  outcome: Unfinished
  objects:
    - replica: worker-0
      match:
        spec:
          nodeSelector: {pool: training}
          tolerations: [{key: dedicated}]
          volumes: [{name: scratch}]
          containers: [{name: tensorflow, volumeMounts: [{mountPath: /scratch}]}]
---
kind: Test
name: the-job-owns-its-pods-and-services
description: >-
  The embedded cluster enforces owner-reference permissions, as OpenShift does. There this also proves that the
  operator may update tfjobs/finalizers.
tags: [pods, services]
job: jobs/idle.yaml
steps:
  - wait: {condition: Created}
expect:
  outcome: Unfinished
  objects:
    - replica: worker-0
      match: &owned
        metadata:
          ownerReferences:
            - {apiVersion: kubeflow.org/v1, kind: TFJob, name: "${{job}}", controller: true, blockOwnerDeletion: true}
    - {service: worker-0, match: *owned}
---
kind: Test
name: a-strangers-pod-is-not-adopted
description: While it holds the replica's name the job gets an event and does not fail. Once it goes, the job has its own.
tags: [pods, events]
tolerates: [pod-creation-rejected]
manifests:
  - apiVersion: v1
    kind: Pod
    metadata:
      name: ${{job}}-worker-0
      labels:
        training.kubeflow.org/operator-name: tfjob-controller
        training.kubeflow.org/job-name: ${{job}}
        training.kubeflow.org/replica-type: worker
        training.kubeflow.org/replica-index: "0"
    spec:
      schedulerName: nobody
      containers:
        - name: stranger
          image: builtin:probe
          resources: {limits: {cpu: 10m, memory: 16Mi}}
          securityContext:
            runAsNonRoot: true
            allowPrivilegeEscalation: false
            capabilities: {drop: [ALL]}
            seccompProfile: {type: RuntimeDefault}
job: jobs/idle.yaml
steps:
  - wait:
      - {event: FailedCreatePod, match: {type: Warning, message: {$regex: already exists}}}
      - {object: "pod/${{job}}-worker-0", match: {metadata: {ownerReferences: null}}}
  - delete: {object: "pod/${{job}}-worker-0"}
  - wait: {replica: worker-0}
expect: {outcome: Unfinished}
---
kind: Test
name: a-service-that-is-refused-is-an-event-and-no-failure
description: A second port without a name makes the service invalid.
tags: [services, events]
tolerates: [invalid-job-spec]
lint: false
job: jobs/idle.yaml
roles:
  Worker: {template: {spec: {containers: [{name: tensorflow, ports: [{containerPort: 6006}]}]}}}
steps:
  - wait: {event: FailedCreateService, match: {type: Warning}}
  - hold: {services: []}
expect: {outcome: Unfinished}
---
kind: Test
name: the-default-port-is-added
tags: [pods, services]
job: jobs/idle.yaml
steps:
  - wait: {condition: Created}
expect:
  outcome: Unfinished
  objects:
    - {replica: worker-0, match: {spec: {containers: [{ports: [{name: tfjob-port, containerPort: 2222}]}]}}}
    - {service: worker-0, match: {spec: {ports: [{name: tfjob-port, port: 2222}]}}}
---
kind: Test
name: a-service-is-headless-and-exposes-every-port
tags: [services]
job: jobs/idle.yaml
roles:
  Worker:
    replicas: 2
    template: {spec: {containers: [{name: tensorflow, ports: [{name: profiler, containerPort: 6009}]}]}}
steps:
  - wait: {condition: Created}
expect:
  outcome: Unfinished
  objects:
    - service: worker-1
      match:
        spec:
          clusterIP: None
          ports: [{name: tfjob-port, port: 2222}, {name: profiler, port: 6009}]
          selector:
            $exactly:
              training.kubeflow.org/operator-name: tfjob-controller
              training.kubeflow.org/job-name: ${{job}}
              training.kubeflow.org/replica-type: worker
              training.kubeflow.org/replica-index: "1"
---
kind: Test
name: replicas-reach-each-other-at-their-addresses
tags: [services, tf-config]
job: jobs/probe.yaml
roles: {PS: 1, Worker: 2}
steps:
  - wait: {job: {status: {replicaStatuses: {PS: {active: 1}, Worker: {active: 2}}}}}
  - http:
      replica: worker-0
      port: 8765
      path: /peers
      matches: '\A(?:([\w-]+)\.${{namespace}}\.svc:2222 is \1\n){3}\Z'
expect: {outcome: Unfinished}
---
kind: Test
name: a-pod-under-${{role}}-restarts-${{pod}}
tags: [pods, restarts]
parameters:
  - {role: Always, pod: Always}
  - {role: OnFailure, pod: OnFailure}
  - {role: Never, pod: Never}
  - {role: ExitCode, pod: Never}
job: jobs/idle.yaml
roles: {Worker: {restartPolicy: "${{role}}"}}
steps:
  - wait: {replica: worker-0}
expect:
  outcome: Unfinished
  objects: [{replica: worker-0, match: {spec: {restartPolicy: "${{pod}}"}}}]
---
kind: Test
name: a-restart-policy-in-the-template-is-overwritten-with-a-warning
tags: [pods, restarts, events]
job: jobs/idle.yaml
roles: {Worker: {restartPolicy: Never, template: {spec: {restartPolicy: Always}}}}
steps:
  - wait: {event: SetPodTemplateRestartPolicy, match: {type: Warning}}
expect:
  outcome: Unfinished
  objects: [{replica: worker-0, match: {spec: {restartPolicy: Never}}}]
---
kind: Test
name: a-scheduling-policy-does-nothing-without-a-gang-scheduler
tags: [pods, no-gang-scheduler]
job: jobs/probe.yaml
patch: {spec: {runPolicy: {schedulingPolicy: {minAvailable: 10}}}}
steps:
  - wait: {condition: Running}
expect:
  outcome: Unfinished
  objects: [{replica: worker-0, match: {spec: {schedulerName: default-scheduler}}}]
