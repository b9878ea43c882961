# The pytorch suite runs the tests that are tagged run-policy too. There, `decider` is the role whose success ends
# the job, and `other` is one that goes on running.
kind: Test
name: ${{case}}-keeps-every-pod
tags: [clean-up, run-policy]
parameters:
  - {case: the-default-clean-up, policy: null}
  - {case: clean-up-none, policy: None}
variables: {decider: Worker, other: PS}
job: jobs/probe.yaml
roles: {"${{other}}": 1, "${{decider}}": 1}
patch: {spec: {runPolicy: {cleanPodPolicy: "${{policy}}"}}}
steps:
  - wait: {job: {status: {replicaStatuses: {"${{other}}": {active: 1}}}}}
  - exit: {replica: "${{decider}}-0", code: 0}
  - wait: {condition: Succeeded}
  - hold:
      - {replica: "${{other}}-0", phase: Running, match: {metadata: {deletionTimestamp: null}}}
      - pods: ["${{other}}-0", "${{decider}}-0"]
      - services: ["${{other}}-0", "${{decider}}-0"]
expect: {outcome: Succeeded}
---
kind: Test
name: clean-up-running-deletes-what-has-not-ended
tags: [clean-up]
tolerates: [gang-unschedulable, unschedulable]
job: jobs/probe.yaml
roles: {PS: 1, Evaluator: {template: {spec: {schedulerName: nobody}}}, Worker: 1}
patch: {spec: {runPolicy: {cleanPodPolicy: Running}}}
steps:
  - wait: {replica: ps-0, phase: Running}
  - exit: {replica: worker-0, code: 0}
  - wait: &left [{pods: [worker-0]}, {services: [worker-0]}]
  - hold: *left
expect: {outcome: Succeeded}
---
kind: Test
name: clean-up-running-stops-a-replica-that-still-runs
tags: [clean-up, run-policy]
variables: {decider: Worker, other: PS}
job: jobs/probe.yaml
roles: {"${{other}}": 1, "${{decider}}": 1}
patch: {spec: {runPolicy: {cleanPodPolicy: Running}}}
steps:
  - wait: {replica: "${{other}}-0", phase: Running}
  - exit: {replica: "${{decider}}-0", code: 0}
  - wait: [{pods: ["${{decider}}-0"]}, {services: ["${{decider}}-0"]}]
expect: {outcome: Succeeded}
---
kind: Test
name: clean-up-all-deletes-everything-once-${{outcome}}
tags: [clean-up, run-policy]
tolerates: [gang-unschedulable, unschedulable]
parameters:
  - {outcome: Succeeded, code: 0}
  - {outcome: Failed, code: 1}
variables: {decider: Worker, other: PS}
job: jobs/probe.yaml
roles: {"${{other}}": {template: {spec: {schedulerName: nobody}}}, "${{decider}}": 1}
patch: {spec: {runPolicy: {cleanPodPolicy: All}}}
steps:
  - wait: {condition: Running}
  - exit: {replica: "${{decider}}-0", code: "${{code}}"}
  - wait: [{pods: []}, {services: []}, {condition: "${{outcome}}"}]
expect:
  outcome: ${{outcome}}
  objects: [{event: SuccessfulDeletePod}, {event: SuccessfulDeleteService}]
  never: [{replica: "${{decider}}-0", replaced: true}]
---
kind: Test
name: an-unknown-clean-up-policy-acts-as-all
tags: [clean-up, lenient]
lint: false
job: jobs/probe.yaml
patch: {spec: {runPolicy: {cleanPodPolicy: none}}}
steps:
  - exit: {replica: worker-0, code: 0}
  - wait: {pods: []}
expect: {outcome: Succeeded}
---
kind: Test
name: a-missed-deadline-obeys-the-clean-up-policy
tags: [clean-up, limits, run-policy]
job: jobs/idle.yaml
patch: {spec: {runPolicy: {activeDeadlineSeconds: 2, cleanPodPolicy: All}}}
steps:
  - wait: {job: {status: {startTime: {$not: null}}}}
  - {hold: {job: {}}, for: 2}
  - patch: {metadata: {annotations: {touched: "yes"}}}
  - wait: [{condition: Failed}, {pods: []}, {services: []}]
expect: {outcome: Failed}
---
kind: Test
name: a-ttl-of-${{ttl}}-deletes-the-job-once-${{outcome}}
tags: [clean-up, run-policy]
parameters:
  - {ttl: 0, outcome: Succeeded, code: 0}
  - {ttl: 3, outcome: Failed, code: 1}
job: jobs/probe.yaml
patch: {spec: {runPolicy: {ttlSecondsAfterFinished: "${{ttl}}"}}}
steps:
  - exit: {replica: worker-0, code: "${{code}}"}
  - wait: {job: absent}
expect: {outcome: "${{outcome}}"}
---
kind: Test
name: a-job-is-kept-until-its-ttl-has-passed
tags: [clean-up, run-policy]
job: jobs/probe.yaml
patch: {spec: {runPolicy: {ttlSecondsAfterFinished: 3600}}}
steps:
  - exit: {replica: worker-0, code: 0}
  - wait: {condition: Succeeded}
  - {hold: {job: {}}, for: 2}
expect: {outcome: Succeeded}
---
kind: Test
name: a-ttl-waits-while-the-job-is-suspended
tags: [clean-up, suspension, run-policy]
job: jobs/probe.yaml
steps:
  - exit: {replica: worker-0, code: 0}
  - wait: {condition: Succeeded}
  - patch: {spec: {runPolicy: {suspend: true, ttlSecondsAfterFinished: 0}}}
  - {hold: {job: {}}, for: 2}
  - suspend: false
  - wait: {job: absent}
expect: {outcome: Succeeded}
---
kind: Test
name: deleting-the-job-deletes-what-it-made
tags: [clean-up, run-policy]
variables: {decider: Worker, other: PS}
job: jobs/probe.yaml
roles: {"${{other}}": {template: {spec: {schedulerName: nobody}}}, "${{decider}}": 1}
steps:
  - wait: [{condition: Running}, {pods: ["${{other}}-0", "${{decider}}-0"]}, {services: ["${{other}}-0", "${{decider}}-0"]}]
  - delete: job
  # The garbage collector can take 30 s to learn of a new CRD.
  - {wait: [{job: absent}, {pods: []}, {services: []}], within: 90}
expect: {outcome: Unfinished}
