kind: Test
name: a-dead-node-fails-the-job-once-its-pod-is-evicted
description: The pod stays Running and terminating, as no kubelet is left to end it, and the operator counts it as failed.
tags: [nodes]
requires: [multi-node]
job: jobs/apart.yaml
roles:
  Worker:
    restartPolicy: OnFailure
    template:
      spec:
        # Kubernetes would wait five minutes.
        tolerations: [{key: node.kubernetes.io/unreachable, operator: Exists, effect: NoExecute, tolerationSeconds: 1}]
steps:
  - wait: {job: {status: {replicaStatuses: {Worker: {active: 2}}}}}
  - node: {kill: worker-1}
  - wait: {replica: worker-1, match: {status: {conditions: [{type: DisruptionTarget, reason: DeletionByTaintManager}]}}}
expect:
  outcome: Failed
  never: [{replica: worker-1, replaced: true}]
---
kind: Test
name: a-restarted-node-fails-the-job-under-Never
tags: [nodes]
requires: [multi-node]
job: jobs/apart.yaml
steps:
  - wait: {job: {status: {replicaStatuses: {Worker: {active: 2}}}}}
  - node: {restart: worker-1}
expect:
  outcome: Failed
  objects: [{replica: worker-1, phase: Failed}, {replica: worker-0, phase: Running}]
---
kind: Test
name: a-restarted-node-has-its-pod-replaced-under-ExitCode
description: The kubelet gives a container that it has lost a code above 127, which is retryable.
tags: [nodes]
requires: [multi-node]
job: jobs/apart.yaml
roles: {Worker: {restartPolicy: ExitCode}}
steps:
  - wait: {job: {status: {replicaStatuses: {Worker: {active: 2}}}}}
  - node: {restart: worker-1}
  - wait: {replica: worker-1, replaced: true, phase: Running}
  - exit: {replica: worker-0, code: 0}
expect:
  outcome: Succeeded
  never: [{replica: worker-0, replaced: true}, {condition: Failed}]
---
kind: Test
name: a-restarted-node-restarts-the-container-under-OnFailure
tags: [nodes]
requires: [multi-node]
job: jobs/apart.yaml
roles: {Worker: {restartPolicy: OnFailure}}
steps:
  - wait: {job: {status: {replicaStatuses: {Worker: {active: 2}}}}}
  - node: {restart: worker-1}
  - wait: {replica: worker-1, match: {status: {containerStatuses: [{restartCount: 1, state: {running: {}}}]}}}
  # The pod has a new address, which its service must follow.
  - http: {replica: worker-0, port: 8765, path: /peers, matches: 'is \S+-worker-1$'}
  - exit: {replica: worker-0, code: 0}
expect:
  outcome: Succeeded
  never: [{replica: worker-1, replaced: true}, {condition: Failed}]
---
kind: Test
name: a-drained-dynamic-worker-moves-to-another-node
tags: [nodes]
job: jobs/apart.yaml
roles: {Worker: {replicas: 1}}
patch: {spec: {enableDynamicWorker: true}}
steps:
  - wait: {condition: Running}
  # The node stays cordoned until the test ends, so a pod that runs again is on another.
  - node: {drain: worker-0}
  - wait: {replica: worker-0, replaced: true, phase: Running}
  - exit: {replica: worker-0, code: 0}
expect:
  outcome: Succeeded
  never: [{condition: Failed}]
---
kind: Test
name: a-drain-fails-a-job-without-dynamic-workers
description: The replica ignores SIGTERM, so the operator sees it running and terminating.
tags: [nodes]
job: jobs/apart.yaml
roles:
  Worker:
    restartPolicy: OnFailure
    template:
      spec:
        terminationGracePeriodSeconds: 60
        containers: [{name: tensorflow, env: [{name: PROBE_LINGER, value: "yes"}]}]
steps:
  - wait: {job: {status: {replicaStatuses: {Worker: {active: 2}}}}}
  - node: {drain: worker-1}
  - wait: {condition: Failed}
  - delete: {replica: worker-1, grace: 1}
expect:
  outcome: Failed
  never: [{replica: worker-0, replaced: true}]
