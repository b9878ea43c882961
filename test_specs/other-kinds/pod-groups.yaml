kind: Test
name: ${{kind}}-has-a-${{scheduler}}-group-whenever-it-may-run
description: The group asks for more than any cluster has, so only the test lets it in.
tags: [pod-groups, "${{kind}}"]
requires: ["addon:${{addon}}"]
x-coscheduling: &coscheduling
  scheduler: scheduler-plugins
  addon: pod-groups
  group: x-k8s.io
  marks: {labels: {own: kept, scheduling.x-k8s.io/pod-group: "${{job}}"}}
  first: {scheduleTimeoutSeconds: 7}
  spec: {minMember: 3, scheduleTimeoutSeconds: 7, minResources: {cpu: 30m, memory: 48Mi}}
  at_first: [{replica: worker-1}]
x-volcano: &volcano
  scheduler: volcano
  addon: volcano
  group: volcano.sh
  marks: {annotations: {own: kept, scheduling.k8s.io/group-name: "${{job}}", volcano.sh/task-spec: worker}}
  first: {minResources: {cpu: 1M}, priorityClass: system-node-critical}
  spec: {minMember: 3, queue: default, priorityClassName: system-node-critical, minResources: {cpu: 1M}}
  at_first: [{pods: []}, {job: {status: {lastReconcileTime: {$not: null}}}}]
x-xgboost: &xgboost {kind: xgboostjob, decider: Master}
x-mpi: &mpi {kind: mpijob, decider: Launcher}
parameters: [{<<: [*xgboost, *coscheduling]}, {<<: [*xgboost, *volcano]}, {<<: [*mpi, *coscheduling]}, {<<: [*mpi, *volcano]}]
operator: {args: ["--gang-scheduler-name=${{scheduler}}"]}
played: true
job: ${{kind}}/jobs/idle.yaml
roles: {"${{decider}}": 1, Worker: 2}
patch: {metadata: {annotations: {own: job}}, spec: {runPolicy: {schedulingPolicy: "${{first}}"}}}
x-group: &group "podgroup.scheduling.${{group}}/${{job}}"
x-admit: &admit {patch: {status: {phase: Inqueue}}, object: *group}
steps:
  - wait:
      object: *group
      match: {metadata: {annotations: {own: job}, ownerReferences: [{kind: "${{job_kind}}", controller: true}]}, spec: "${{spec}}"}
  - wait: ${{at_first}}
  - *admit
  - wait: {replica: worker-1, match: {metadata: "${{marks}}"}}
  - scale: {Worker: 3}
  - wait: [{object: *group, match: {spec: {minMember: 4}}}, {replica: worker-2}]
  - suspend: true
  - wait: [{object: *group, absent: true}, {pods: []}]
  - patch: {spec: {runPolicy: {suspend: false, schedulingPolicy: {minAvailable: 2}}}}
  - wait: {object: *group, match: {spec: {minMember: 2}}}
  - *admit
  - play: {exit: "${{decider}}-0", code: 1}
expect:
  outcome: Failed
  objects: [{object: *group, absent: true}]
