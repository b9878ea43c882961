kind: Test
name: jobset-that-starts-suspended-has-jobs-and-no-pods
tags: [suspension]
played: true
job: jobs/two.yaml
roles: {leader: {template: {spec: {suspend: false}}}, worker: {template: {spec: {suspend: true}}}}
patch: {spec: {suspend: true}}
steps:
  - wait:
      - {condition: Suspended, match: {reason: SuspendedJobs}}
      - job: {status: {replicatedJobsStatus: [{name: leader, suspended: 1, active: 0}, {name: worker, suspended: 2, active: 0}]}}
      - object: service/${{job}}
  - hold: {pods: []}
  - suspend: false
  - wait:
      - {condition: Suspended, match: {status: "False", reason: ResumeJobs}}
      - job: {status: {replicatedJobsStatus: [{name: leader, suspended: 0, active: 1}, {name: worker, suspended: 0, active: 2}]}}
  - play: {exit: all}
expect:
  outcome: Succeeded
  invariants: strict
  objects: [{event: SuspendedJobs}, {event: ResumeJobs}]
---
kind: Test
name: jobset-suspension-keeps-what-has-succeeded-and-is-no-restart
tags: [suspension]
played: true
job: jobs/two.yaml
patch: {spec: {failurePolicy: {maxRestarts: 1}}}
steps:
  - wait: {pods: [leader-0, worker-0, worker-1-0]}
  - play: {start: all}
  - play: {exit: worker-0}
  - wait: {job: {status: {replicatedJobsStatus: [{name: worker, succeeded: 1}]}}}
  - play: {linger: leader-0}
  - suspend: true
  - wait:
      - condition: Suspended
      - pods: [leader-0, worker-0]
      - job: {status: {replicatedJobsStatus: [{name: leader, suspended: 1, active: 0, ready: 0}, {name: worker, suspended: 1, succeeded: 1}]}}
  - play: {stop: leader-0}
  - wait: {pods: [worker-0]}
  - patch: {spec: {suspend: null}}
  - wait: {pods: [leader-0, worker-0, worker-1-0]}
  - play: {exit: all}
expect:
  outcome: Succeeded
  never: [{replica: worker-0, replaced: true}, {condition: Restarting}]
---
kind: Test
name: jobset-takes-a-queues-placement-${{case}}
description: Kueue sets these fields in the write that resumes a job, and takes them back in the one that suspends it.
tags: [suspension, changes]
parameters:
  - {case: when-it-is-first-admitted, suspended: true, first: {pods: []}}
  - {case: after-it-has-run, suspended: false, first: {pods: [leader-0, worker-0, worker-1-0]}}
played: true
job: jobs/two.yaml
roles:
  leader: {}
  worker: {template: {spec: {template: {metadata: {labels: {own: kept}}, spec: {nodeSelector: {own: kept, pool: a}}}}}}
patch: {spec: {suspend: "${{suspended}}"}}
steps:
  - wait: ${{first}}
  - suspend: true
  - wait: [{pods: []}, {job: {status: {replicatedJobsStatus: [{name: leader, suspended: 1}, {name: worker, suspended: 2, active: 0}]}}}]
  - by_name: true
    patch:
      spec:
        suspend: false
        replicatedJobs:
          - name: worker
            template:
              spec:
                template: &placed
                  metadata: {labels: {queue: fast}, annotations: {workload: one}}
                  spec:
                    nodeSelector: {pool: b}
                    tolerations: [{key: spot, operator: Exists}]
                    schedulingGates: [{name: example.com/topology}]
  - wait:
      - {replica: worker-0, match: *placed}
      - {replica: worker-1-0, match: *placed}
      - {replica: worker-1-0, match: {metadata: {labels: {own: kept, jobset.sigs.k8s.io/job-index: 1}}, spec: {nodeSelector: {own: kept}}}}
      - {replica: leader-0, match: {metadata: {labels: {queue: null}}, spec: {nodeSelector: null}}}
  - by_name: true
    patch: {spec: {suspend: true, replicatedJobs: [{name: worker, template: {spec: {template: {spec: {nodeSelector: {pool: c}}}}}}]}}
  - wait: [{pods: []}, {job: {status: {replicatedJobsStatus: [{name: worker, suspended: 2, active: 0}]}}}]
  - suspend: false
  - wait: {replica: worker-0, match: {spec: {nodeSelector: {$exactly: {own: kept, pool: c}}}}}
expect:
  outcome: Unfinished
  objects:
    - {object: "job.batch/${{job}}-worker-0", match: {spec: {template: {spec: {tolerations: {$exactly: [{key: spot, operator: Exists}]}}}}}}
---
kind: Test
name: jobset-drops-a-node-selector-that-was-removed-while-it-was-suspended
tags: [suspension, changes]
known_failures:
  - {operator: 'v0\.12\.0', reason: "JobSet v0.12.0 merges the new placement into a Job's old one, so nothing is ever removed"}
played: true
job: jobs/two.yaml
roles: {leader: {template: {spec: {template: {spec: {nodeSelector: {spot: "true"}}}}}}}
patch: {spec: {suspend: true}}
steps:
  - wait: {job: {status: {replicatedJobsStatus: [{name: leader, suspended: 1}]}}}
  - by_name: true
    patch: {spec: {suspend: false, replicatedJobs: [{name: leader, template: {spec: {template: {spec: {nodeSelector: {spot: null, pool: b}}}}}}]}}
  - wait: {replica: leader-0, match: {spec: {nodeSelector: {pool: b}}}}
expect:
  outcome: Unfinished
  never: [{replica: leader-0, match: {spec: {nodeSelector: {spot: "true"}}}}]
