kind: Test
name: jobset-with-${{case}}-is-refused
tags: [api, robust_controller]
parameters:
  - {case: an-unknown-target-of-success, spec: {successPolicy: {operator: All, targetReplicatedJobs: [absent]}}, says: absent}
  - {case: an-unknown-operator-of-success, spec: {successPolicy: {operator: Most}}, says: Most}
  - {case: an-unknown-order, spec: {startupPolicy: {startupPolicyOrder: Reverse}}, says: Reverse}
  - {case: an-unknown-strategy, spec: {failurePolicy: {restartStrategy: Sometimes}}, says: Sometimes}
  - {case: an-unknown-action, spec: {failurePolicy: {rules: [{name: a, action: Shrug}]}}, says: Shrug}
  - {case: a-rule-for-an-unknown-role, spec: {failurePolicy: {rules: [{name: a, action: FailJobSet, targetReplicatedJobs: [absent]}]}}, says: absent}
  - {case: a-rule-for-an-unknown-reason, spec: {failurePolicy: {rules: [{name: a, action: FailJobSet, onJobFailureReasons: [Tired]}]}}, says: Tired}
  - {case: a-badly-named-rule, spec: {failurePolicy: {rules: [{name: 1st rule, action: FailJobSet}]}}, says: rule name}
  - {case: a-rule-named-as-a-default, says: not unique,
     spec: {failurePolicy: {rules: [{name: "", action: FailJobSet}, {name: failurePolicyRule0, action: FailJobSet}]}}}
  - {case: a-negative-ttl, spec: {ttlSecondsAfterFinished: -1}, says: ttlSecondsAfterFinished}
  - {case: a-subdomain-with-a-dot, spec: {network: {subdomain: a.b}}, says: subdomain}
  - {case: a-subdomain-that-starts-with-a-digit, spec: {network: {subdomain: 1net}}, says: subdomain}
  - {case: too-long-a-subdomain, spec: {network: {subdomain: a-name-of-sixty-four-characters-is-one-too-many-for-any-services}}, says: subdomain}
  - {case: a-manager-with-no-domain, spec: {managedBy: me}, says: managedBy}
  - {case: too-long-a-manager, spec: {managedBy: example.com/a-name-of-more-than-sixty-three-characters-is-too-long}, says: managedBy}
  - {case: an-unknown-coordinator, spec: {coordinator: {replicatedJob: absent}}, says: absent}
  - {case: a-coordinator-past-the-last-job, spec: {coordinator: {replicatedJob: worker, jobIndex: 2}}, says: job index}
  - {case: a-coordinator-before-the-first-job, spec: {coordinator: {replicatedJob: worker, jobIndex: -1}}, says: job index}
  - {case: a-coordinator-past-the-last-pod, spec: {coordinator: {replicatedJob: worker, podIndex: 1}}, says: pod index}
  - {case: a-coordinator-that-is-not-indexed, says: indexed,
     spec: {coordinator: {replicatedJob: leader}, replicatedJobs: [{name: leader, template: {spec: {completionMode: NonIndexed}}}]}}
  - {case: a-coordinator-with-no-completions, says: completions,
     spec: {coordinator: {replicatedJob: leader}, replicatedJobs: [{name: leader, template: {spec: {completions: null}}}]}}
  - {case: a-coordinator-too-long-for-a-label, says: label,
     spec: {coordinator: {replicatedJob: leader}, network: {subdomain: a-subdomain-that-is-valid-and-yet-too-long-for-the-label}}}
  - {case: a-dependency-of-the-first-role, spec: {replicatedJobs: [{name: leader, dependsOn: [{name: worker, status: Ready}]}]}, says: first}
  - {case: an-unknown-dependency, spec: {replicatedJobs: [{name: worker, dependsOn: [{name: absent, status: Ready}]}]}, says: absent}
  - {case: a-dependency-on-an-unknown-state, spec: {replicatedJobs: [{name: worker, dependsOn: [{name: leader, status: Done}]}]}, says: Done}
  - {case: both-an-order-and-dependencies, says: mutually exclusive,
     spec: {startupPolicy: {startupPolicyOrder: InOrder}, replicatedJobs: [{name: worker, dependsOn: [{name: leader, status: Ready}]}]}}
  - {case: a-badly-named-group, spec: {replicatedJobs: [{name: worker, groupName: A_B}]}, says: groupName}
  - {case: more-pods-than-can-be-counted, says: product,
     spec: {suspend: true, managedBy: example.com/nobody, replicatedJobs: [{name: worker, replicas: 50000, template: {spec: {parallelism: 50000}}}]}}
lint: false
job: jobs/two.yaml
patch: {spec: "${{spec}}"}
expect: {refused: "${{says}}"}
---
kind: Test
name: jobset-with-${{case}}-is-refused
tags: [api]
requires: [own-namespace]
parameters:
  - {case: a-name-too-long-for-its-jobs, name: a-name-of-fifty-five-characters-is-too-long-for-its-job, worker: {}, says: job names}
  - {case: a-name-too-long-for-its-pods, name: a-name-of-forty-seven-characters-is-one-too-far, worker: {}, says: pod names}
  - {case: a-name-too-long-for-its-last-job, name: &longest a-name-of-forty-six-characters-is-just-in-time, worker: {replicas: 11}, says: pod names}
  - {case: a-name-too-long-for-its-last-pod, name: *longest, worker: {template: {spec: {completions: 11}}}, says: pod names}
  - {case: a-name-that-starts-with-a-digit, name: 1set, worker: {}, says: DNS-1035}
  - {case: a-name-with-a-dot, name: a.set, worker: {}, says: DNS-1035}
lint: false
job: jobs/two.yaml
roles: {leader: {}, worker: "${{worker}}"}
patch: {metadata: {name: "${{name}}"}}
expect: {refused: "${{says}}"}
---
kind: Test
name: jobset-with-the-longest-name-runs
tags: [api]
requires: [own-namespace]
played: true
job: jobs/two.yaml
roles: {worker: {replicas: 1, template: {spec: {completions: 10}}}}
patch: {metadata: {name: a-name-of-forty-six-characters-is-just-in-time}}
steps:
  - wait: {replica: worker-0}
expect: {outcome: Unfinished}
---
kind: Test
name: jobset-that-depends-on-a-later-role-is-refused
tags: [api, order]
lint: false
job: jobs/two.yaml
roles: {leader: {}, worker: {dependsOn: [{name: last, status: Ready}]}, last: {}}
expect: {refused: cannot depend}
---
kind: Test
name: jobset-that-depends-on-itself-is-refused
tags: [api, order]
known_failures:
  - {operator: 'v0\.12\.0', reason: "JobSet v0.12.0 accepts a replicated job that depends on itself, and never starts it"}
lint: false
job: jobs/two.yaml
roles: {leader: {}, worker: {dependsOn: [{name: worker, status: Ready}]}}
patch: {spec: {suspend: true}}
expect: {refused: cannot depend}
---
kind: Test
name: jobset-that-${{case}}-keeps-its-policies-and-its-jobs
tags: [api, changes]
parameters: [{case: runs, suspended: false}, {case: is-suspended, suspended: true}]
played: true
job: jobs/two.yaml
roles: {leader: {}, worker: {dependsOn: [{name: leader, status: Ready}]}}
patch: {spec: {suspend: "${{suspended}}", failurePolicy: {maxRestarts: 1}}}
steps:
  - {patch: {spec: {network: {subdomain: other}}}, refused: immutable}
  - {patch: {spec: {successPolicy: {operator: Any}}}, refused: immutable}
  - {patch: {spec: {failurePolicy: {maxRestarts: 2}}}, refused: immutable}
  - {patch: {spec: {startupPolicy: {startupPolicyOrder: InOrder}}}, refused: immutable}
  - {patch: {spec: {managedBy: example.com/other}}, refused: immutable}
  - {patch: {spec: {replicatedJobs: [{name: worker, replicas: 3}]}}, by_name: true, refused: immutable}
  - {patch: {spec: {replicatedJobs: [{name: worker, dependsOn: [{name: leader, status: Complete}]}]}}, by_name: true, refused: immutable}
  - patch: {spec: {replicatedJobs: [{name: worker, template: {spec: {template: {spec: {containers: [{name: main, args: [more]}]}}}}}]}}
    by_name: true
    refused: immutable
  - patch: {spec: {replicatedJobs: [{name: more, template: {spec: {template: {spec: {containers: [{name: main, image: none}]}}}}}]}}
    by_name: true
    refused: immutable
  - patch: {metadata: {labels: {still: free}}, spec: {ttlSecondsAfterFinished: 60}}
expect: {outcome: Unfinished}
---
kind: Test
name: jobset-that-runs-keeps-its-placement
tags: [api, changes]
played: true
job: jobs/two.yaml
steps:
  - patch: {spec: {replicatedJobs: [{name: worker, template: {spec: {template: {spec: {nodeSelector: {pool: b}}}}}}]}}
    by_name: true
    refused: immutable
  - patch: {spec: {replicatedJobs: [{name: worker, template: {spec: {template: {metadata: {labels: {queue: fast}}}}}}]}}
    by_name: true
    refused: immutable
expect: {outcome: Unfinished}
