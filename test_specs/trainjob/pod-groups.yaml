kind: Test
name: trainjob-${{scheduler}}-group-counts-${{case}}
tags: [plugins, pod-groups]
requires: ["addon:${{addon}}"]
variables: {priority: "", mpi: {runLauncherAsNode: true}, network: {}}
x-coscheduling: &coscheduling
  scheduler: coscheduling
  addon: pod-groups
  pod_group: {coscheduling: {}}
  made: x-k8s.io
  marks: {labels: {scheduling.x-k8s.io/pod-group: "${{job}}"}, annotations: {scheduling.k8s.io/group-name: null}}
x-volcano: &volcano
  scheduler: volcano
  addon: volcano
  pod_group: {volcano: {}}
  made: volcano.sh
  marks: {annotations: {scheduling.k8s.io/group-name: "${{job}}"}, labels: {scheduling.x-k8s.io/pod-group: null}}
x-runtime: &runtime {case: the-runtimes-pods, runtime: gang, trainer: {}, members: 2, needs: {cpu: 20m, memory: 32Mi}}
x-own: &own
  case: its-own-nodes-and-resources
  runtime: gang
  trainer: {numNodes: 3, resourcesPerNode: {requests: {cpu: 20m}}}
  members: 3
  needs: {cpu: 60m, memory: 48Mi}
x-mpi: &mpi
  case: the-launcher
  runtime: mpi
  trainer: {numNodes: 3, resourcesPerNode: {requests: {cpu: 20m}}}
  members: 3
  needs: {cpu: 60m, memory: 48Mi}
parameters:
  - {<<: [*coscheduling, *runtime]}
  - {<<: [*coscheduling, *own]}
  - {<<: [*coscheduling, *mpi]}
  - {<<: [*volcano, *runtime]}
  - {<<: [*volcano, *own]}
  - {<<: [*volcano, *mpi]}
job: jobs/suspended.yaml
manifests: ["runtimes/${{runtime}}.yaml"]
patch: {spec: {trainer: "${{trainer}}"}}
steps:
  - wait: {job: {status: {jobsStatus: [{name: node, suspended: 1}]}}}
expect:
  outcome: Unfinished
  objects:
    - object: podgroup.scheduling.${{made}}/${{job}}
      match:
        metadata: {ownerReferences: [{kind: TrainJob, name: "${{job}}", controller: true, blockOwnerDeletion: true}]}
        spec: {minMember: "${{members}}", minResources: {$exactly: "${{needs}}"}}
    - {object: "job.batch/${{job}}-node-0", match: {spec: {template: {metadata: "${{marks}}"}}}}
---
kind: Test
name: trainjob-${{scheduler}}-group-has-its-settings-and-is-made-again
tags: [plugins, pod-groups]
requires: ["addon:${{addon}}"]
variables: {policy: {torch: {}}, resources: {}}
x-label: &label {labels: {scheduling.x-k8s.io/pod-group: "${{job}}", kept: runtime}}
x-topology: &topology {networkTopology: {mode: soft, highestTierAllowed: 2}}
parameters:
  - {scheduler: default-coscheduling, addon: pod-groups, made: x-k8s.io, pod_group: {coscheduling: {}}, spec: {scheduleTimeoutSeconds: 60}, marks: *label}
  - {scheduler: coscheduling, addon: pod-groups, made: x-k8s.io, pod_group: {coscheduling: &timeout {scheduleTimeoutSeconds: 7}}, spec: *timeout, marks: *label}
  - scheduler: volcano
    addon: volcano
    made: volcano.sh
    pod_group: {volcano: *topology}
    spec: {<<: *topology, queue: default}
    marks: {annotations: {scheduling.k8s.io/group-name: "${{job}}", kept: runtime}}
job: jobs/suspended.yaml
manifests: [runtimes/furnished.yaml]
patch:
  spec:
    runtimePatches:
      - manager: example.com/test
        trainingRuntimeSpec: {template: {metadata: {annotations: {scheduling.volcano.sh/queue-name: default}}}}
x-group: &group "podgroup.scheduling.${{made}}/${{job}}"
steps:
  - wait: {job: {status: {jobsStatus: [{name: node, suspended: 1}, {name: exporter, suspended: 2}]}}}
  - delete: {object: *group}
expect:
  outcome: Unfinished
  objects:
    - {object: *group, match: {spec: "${{spec}}"}}
    - {object: "job.batch/${{job}}-node-0", match: {spec: {template: {metadata: "${{marks}}"}}}}
    - {object: "job.batch/${{job}}-exporter-0", match: {spec: {template: {metadata: {$regex: group}}}}}
---
kind: Test
name: trainjob-volcano-group-takes-the-pods-priority
tags: [plugins, pod-groups]
requires: ["addon:volcano"]
variables: {pod_group: {volcano: {}}, priority: system-cluster-critical}
job: jobs/suspended.yaml
manifests: [runtimes/gang.yaml]
steps:
  - wait: {job: {status: {jobsStatus: [{name: node, suspended: 1}]}}}
expect:
  outcome: Unfinished
  objects: [{object: "podgroup.scheduling.volcano.sh/${{job}}", match: {spec: {priorityClassName: "${{priority}}"}}}]
---
kind: Test
name: trainjob-for-volcano-with-an-empty-queue-is-refused
tags: [api, pod-groups]
variables: {pod_group: {volcano: {}}, priority: ""}
job: jobs/suspended.yaml
manifests: [runtimes/gang.yaml]
patch:
  spec:
    runtimePatches:
      - manager: example.com/test
        trainingRuntimeSpec: {template: {metadata: {annotations: {scheduling.volcano.sh/queue-name: ""}}}}
expect: {refused: queue name}
