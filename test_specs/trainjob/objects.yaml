kind: Test
name: trainjob-makes-a-jobset-that-it-owns
tags: [objects, robust_controller]
job: jobs/plain.yaml
manifests: [runtimes/idle.yaml]
steps:
  - wait: {pods: [node-0]}
expect:
  outcome: Unfinished
  objects:
    - object: jobset/${{job}}
      match: {metadata: {ownerReferences: [{kind: TrainJob, name: "${{job}}", controller: true}]}}
---
kind: Test
name: trainjob-has-${{count}}-ranks-${{why}}
tags: [objects]
parameters:
  - {why: as-it-asks, asked: 3, count: 3, pods: [node-0, node-1, node-2]}
  - {why: by-its-runtime, asked: null, count: 2, pods: [node-0, node-1]}
job: jobs/plain.yaml
manifests: [runtimes/idle.yaml]
patch: {spec: {trainer: {numNodes: "${{asked}}"}}}
steps:
  - wait: {pods: "${{pods}}"}
expect:
  outcome: Unfinished
  objects:
    - object: job.batch/${{job}}-node-0
      match: {spec: {completionMode: Indexed, completions: "${{count}}", parallelism: "${{count}}"}}
---
kind: Test
name: trainjob-has-one-headless-service-for-unready-pods-too
tags: [objects]
job: jobs/plain.yaml
manifests: [runtimes/idle.yaml]
steps:
  - wait: {object: "service/${{job}}", match: {spec: {clusterIP: None, publishNotReadyAddresses: true}}}
  - wait: {replica: node-0, match: {spec: {subdomain: "${{job}}", hostname: "${{job}}-node-0-0"}}}
expect: {outcome: Unfinished}
---
kind: Test
name: trainjob-trainer-overrides-the-runtimes-container
tags: [objects]
job: jobs/plain.yaml
manifests: [runtimes/idle.yaml]
patch:
  spec:
    trainer:
      command: [train]
      args: [--epochs, "3"]
      env: [{name: RATE, value: "0.1"}]
      resourcesPerNode: {requests: {cpu: 20m}}
steps:
  - wait: {replica: node-0}
expect:
  outcome: Unfinished
  objects:
    - replica: node-0
      match:
        spec:
          containers:
            - name: node
              command: {$exactly: [train]}
              args: {$exactly: [--epochs, "3"]}
              env: [{name: RATE, value: "0.1"}]
              resources: {requests: {cpu: 20m}}
---
kind: Test
name: trainjob-keeps-the-runtime-as-it-was-when-the-job-began
tags: [objects, suspension]
job: jobs/plain.yaml
manifests: [runtimes/idle.yaml]
patch: {spec: {suspend: true, trainer: {numNodes: null}}}
steps:
  - wait: [{condition: Suspended}, {object: "configmap/${{job}}-runtime-snapshot"}]
  - {patch: {spec: {mlPolicy: {numNodes: 5}}}, object: trainingruntime/probe}
  - suspend: false
  - wait: {pods: [node-0, node-1]}
expect:
  outcome: Unfinished
  objects: [{object: "job.batch/${{job}}-node-0", match: {spec: {completions: 2}}}]
---
kind: Test
name: trainjob-managed-by-multikueue-is-left-alone
tags: [objects]
job: jobs/plain.yaml
manifests: [runtimes/idle.yaml]
patch: {spec: {managedBy: kueue.x-k8s.io/multikueue}}
steps:
  - hold: [{pods: []}, {object: "jobset/${{job}}", absent: true}]
expect: {outcome: Unfinished}
---
kind: Test
name: trainjob-takes-what-it-made-with-it-when-deleted
tags: [objects]
job: jobs/plain.yaml
manifests: [runtimes/idle.yaml]
steps:
  - wait: {pods: [node-0]}
  - delete: job
  # The garbage collector can take 30 s to learn of a new CRD.
  - wait: [{job: absent}, {pods: []}, {object: "jobset/${{job}}", absent: true}]
expect: {outcome: Unfinished}
