kind: Test
name: jobset-starts-${{case}}
description: The workers wait for both of the leader's Jobs, and do so again after a restart.
tags: [order]
x-ready: &ready {one: {start: leader-0}, both: {start: leader}, counted: ready}
x-ended: &ended {one: {exit: leader-0}, both: {exit: leader}, counted: succeeded}
parameters:
  - {case: in-order, order: InOrder, depends: null, <<: *ready}
  - {case: in-order-after-jobs-that-have-ended, order: InOrder, depends: null, <<: *ended}
  - {case: after-what-must-be-ready, order: AnyOrder, depends: [{name: leader, status: Ready}], <<: *ready}
  - {case: after-what-must-be-ready-and-has-ended, order: AnyOrder, depends: [{name: leader, status: Ready}], <<: *ended}
  - {case: after-what-must-complete, order: AnyOrder, depends: [{name: leader, status: Complete}], <<: *ended}
played: true
job: jobs/two.yaml
roles: {leader: {replicas: 2}, worker: {dependsOn: "${{depends}}"}}
patch: {spec: {startupPolicy: {startupPolicyOrder: "${{order}}"}, failurePolicy: {maxRestarts: 1}}}
steps:
  - wait: {pods: [leader-0, leader-1-0]}
  - play: ${{one}}
  - wait: &half
      - job: {status: {replicatedJobsStatus: [{name: leader, "${{counted}}": 1}]}}
      - {object: "job.batch/${{job}}-worker-0", absent: true}
  - hold: *half
  - play: ${{both}}
  - wait: {pods: [leader-0, leader-1-0, worker-0, worker-1-0]}
  - play: {exit: worker-0, code: 1}
  - wait:
      - {replica: leader-0, match: &again {metadata: {labels: {jobset.sigs.k8s.io/restart-attempt: 1}}}}
      - {replica: leader-1-0, match: *again}
      - pods: [leader-0, leader-1-0]
  - hold: {pods: [leader-0, leader-1-0]}
  - play: ${{both}}
  - wait: {replica: worker-1-0, match: *again}
expect: {outcome: Unfinished}
---
kind: Test
name: jobset-says-how-far-its-ordered-start-has-got
tags: [order, status]
played: true
job: jobs/two.yaml
patch: {spec: {startupPolicy: {startupPolicyOrder: InOrder}}}
steps:
  - play: {start: leader-0}
  - wait:
      - pods: [leader-0, worker-0, worker-1-0]
      - job: {status: {conditions: [{type: StartupPolicyInProgress, status: "True"}]}}
      - job: {status: {conditions: {$not: [{type: StartupPolicyCompleted, status: "True"}]}}}
  - play: {start: worker}
  - wait: {job: {status: {conditions: [{type: StartupPolicyInProgress, status: "False"}, {type: StartupPolicyCompleted, status: "True"}]}}}
  - play: {exit: all}
expect: {outcome: Succeeded, invariants: strict}
---
kind: Test
name: jobset-waits-for-each-dependency-and-for-nothing-else
tags: [order]
played: true
job: jobs/two.yaml
roles:
  data: {}
  leader: {}
  worker: {replicas: 1, dependsOn: [{name: data, status: Complete}, {name: leader, status: Ready}]}
  free: {}
steps:
  - wait: {pods: [data-0, leader-0, free-0]}
  - play: {start: data}
  - play: {start: leader}
  - wait: {job: {status: {replicatedJobsStatus: [{name: data, ready: 1}, {name: leader, ready: 1}]}}}
  - hold: {pods: [data-0, leader-0, free-0]}
  - play: {exit: data}
  - wait: {replica: worker-0}
expect: {outcome: Unfinished}
---
kind: Test
name: jobset-never-starts-what-depends-on-a-job-that-fails-before-it-is-${{status}}
tags: [order]
parameters: [{status: Ready}, {status: Complete}]
played: true
job: jobs/two.yaml
roles: {leader: {}, worker: {dependsOn: [{name: leader, status: "${{status}}"}]}}
steps:
  - play: {exit: leader-0, code: 1}
expect:
  outcome: Failed
  never: [{replica: worker-0}]
  objects: [{object: "job.batch/${{job}}-worker-0", absent: true}]
---
kind: Test
name: jobset-resumes-${{case}}
description: It keeps the order when it first starts from suspension, and when it resumes after running.
tags: [order, suspension]
parameters:
  - {case: in-order, order: InOrder, depends: null}
  - {case: by-its-dependencies, order: AnyOrder, depends: [{name: leader, status: Ready}]}
played: true
job: jobs/two.yaml
roles: {leader: {}, worker: {dependsOn: "${{depends}}"}}
patch: {spec: {suspend: true, startupPolicy: {startupPolicyOrder: "${{order}}"}}}
steps:
  - wait: [{condition: Suspended}, {job: {status: {replicatedJobsStatus: [{name: leader, suspended: 1}]}}}]
  - suspend: false
  - wait: {pods: [leader-0]}
  - hold: {pods: [leader-0]}
  - play: {start: leader-0}
  - wait: {pods: [leader-0, worker-0, worker-1-0]}
  - play: {start: worker}
  - wait: {condition: Suspended, match: {status: "False"}}
  - suspend: true
  - wait: [{pods: []}, {job: {status: {replicatedJobsStatus: [{name: leader, ready: 0, suspended: 1}, {name: worker, ready: 0, suspended: 2}]}}}]
  - suspend: false
  - wait: {pods: [leader-0]}
  - hold: {pods: [leader-0]}
  - play: {start: leader-0}
  - wait: {pods: [leader-0, worker-0, worker-1-0]}
expect: {outcome: Unfinished}
