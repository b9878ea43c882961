kind: Test
name: trainjob-that-starts-suspended-has-no-pods-until-resumed
tags: [suspension]
job: jobs/plain.yaml
manifests: [runtimes/idle.yaml]
patch: {spec: {suspend: true}}
steps:
  - wait: {condition: Suspended, match: {reason: Suspended}}
  - hold: {pods: []}
  - suspend: false
  - wait: [{condition: Suspended, match: {status: "False", reason: Resumed}}, {pods: [node-0]}]
expect: {outcome: Unfinished}
---
kind: Test
name: trainjob-suspension-deletes-pods-and-keeps-the-jobset
tags: [suspension]
job: jobs/plain.yaml
manifests: [runtimes/probe.yaml]
steps:
  - wait: {replica: node-0, phase: Running}
  - suspend: true
  - wait: [{condition: Suspended}, {pods: []}, {object: "jobset/${{job}}", match: {spec: {suspend: true}}}]
  - suspend: false
  - exit: {replica: node-0, code: 0}
expect:
  outcome: Succeeded
  objects: [{replica: node-0, replaced: true}]
---
kind: Test
name: trainjob-fails-at-its-deadline-and-loses-its-jobset
tags: [deadlines]
job: jobs/plain.yaml
manifests: [runtimes/idle.yaml]
patch: {spec: {activeDeadlineSeconds: 3}}
steps:
  - wait: {condition: Failed, match: {reason: DeadlineExceeded}}
  - wait: {object: "jobset/${{job}}", absent: true}
# After a deadline, Trainer may by chance make the JobSet once more. races.yaml has the test that makes that certain.
expect: {outcome: Failed, invariants: none}
---
kind: Test
name: trainjob-deadline-waits-while-it-is-suspended
tags: [deadlines, suspension]
job: jobs/plain.yaml
manifests: [runtimes/idle.yaml]
patch: {spec: {activeDeadlineSeconds: 2, suspend: true}}
steps:
  - wait: {condition: Suspended}
  - {hold: {condition: Failed, absent: true}, for: 4}
  - suspend: false
expect:
  outcome: Failed
  invariants: none
  objects: [{condition: Failed, match: {reason: DeadlineExceeded}}]
---
kind: Test
name: trainjob-within-its-deadline-completes
tags: [deadlines]
job: jobs/plain.yaml
manifests: [runtimes/probe.yaml]
patch: {spec: {activeDeadlineSeconds: 3600}}
steps:
  - exit: {replica: node-0, code: 0}
expect: {outcome: Succeeded}
---
kind: Test
name: trainjob-patches-reach-its-pods
tags: [patches]
job: jobs/plain.yaml
manifests: [runtimes/idle.yaml]
x-pod: &pod
  metadata: {labels: {team: vision}, annotations: {note: patched}}
  spec:
    nodeSelector: {pool: training}
    tolerations: [{key: dedicated, operator: Exists}]
    volumes: [{name: scratch, emptyDir: {}}]
    containers: [{name: node, volumeMounts: [{name: scratch, mountPath: /scratch}]}]
patch:
  spec:
    runtimePatches:
      - manager: example.com/test
        trainingRuntimeSpec: {template: {spec: {replicatedJobs: [{name: node, template: {spec: {template: *pod}}}]}}}
steps:
  - wait: {replica: node-0}
expect:
  outcome: Unfinished
  objects: [{replica: node-0, match: *pod}]
---
kind: Test
name: trainjob-placement-can-change-only-while-it-is-suspended
tags: [patches, suspension]
job: jobs/plain.yaml
manifests: [runtimes/idle.yaml]
x-move: &move
  spec:
    runtimePatches:
      - manager: example.com/test
        trainingRuntimeSpec:
          template:
            spec: {replicatedJobs: [{name: node, template: {spec: {template: {spec: {nodeSelector: {pool: other}}}}}}]}
steps:
  - wait: {pods: [node-0]}
  - {patch: *move, refused: suspended}
  - suspend: true
  - wait: [{pods: []}, {job: {status: {jobsStatus: [{name: node, active: 0, suspended: 1}]}}}]
  - patch: *move
  - suspend: false
  - wait: {replica: node-0, match: {spec: {nodeSelector: {pool: other}}}}
expect: {outcome: Unfinished}
