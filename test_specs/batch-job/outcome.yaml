kind: Test
name: job-ranks-meet-by-their-host-names
tags: [network]
job: jobs/indexed.yaml
manifests:
  - apiVersion: v1
    kind: Service
    metadata: {name: "${{job}}"}
    spec: {clusterIP: None, publishNotReadyAddresses: true, selector: {batch.kubernetes.io/job-name: "${{job}}"}}
patch:
  spec:
    template:
      spec:
        subdomain: ${{job}}
        containers: [{name: main, command: [python, -m, probe.meet, "${{job}}-0.${{job}}:29500", $(JOB_COMPLETION_INDEX), "2"]}]
expect: {outcome: Succeeded}
---
kind: Test
name: job-runs-its-indexes-in-order-as-places-come-free
tags: [outcome]
played: true
job: jobs/indexed.yaml
patch: {spec: {completions: 3}}
steps:
  - wait: {pods: [worker-0, worker-1]}
  - play: {exit: worker-1}
  - wait: [{pods: [worker-0, worker-1, worker-2]}, {job: {status: {completedIndexes: "1", active: 2}}}]
  - play: {exit: all}
expect:
  outcome: Succeeded
  objects: [{job: {status: {completedIndexes: 0-2, succeeded: 3}}}]
---
kind: Test
name: job-without-indexes-counts-its-completions
tags: [outcome]
played: true
job: jobs/indexed.yaml
patch: {spec: {completionMode: NonIndexed, parallelism: 1}}
steps:
  - play: {exit: worker-0}
  - wait: {job: {status: {succeeded: 1, active: 1}}}
  - play: {exit: worker-0}
expect:
  outcome: Succeeded
  objects: [{job: {status: {succeeded: 2, completedIndexes: null}}}]
---
kind: Test
name: job-succeeds-by-its-policy-and-stops-the-rest
tags: [outcome]
played: true
job: jobs/indexed.yaml
patch: {spec: {successPolicy: {rules: [{succeededIndexes: "0"}]}}}
steps:
  - wait: {pods: [worker-0, worker-1]}
  - play: {exit: worker-0}
expect:
  outcome: Succeeded
  objects: [{condition: Succeeded, match: {reason: SuccessPolicy}}, {pods: [worker-0]}]
---
kind: Test
name: job-fails-by-${{case}}-and-stops-the-rest
tags: [outcome, limits]
parameters:
  - {case: its-backoff-limit, reason: BackoffLimitExceeded, spec: {}}
  - {case: too-many-failed-indexes, reason: MaxFailedIndexesExceeded, spec: {backoffLimit: null, backoffLimitPerIndex: 0, maxFailedIndexes: 0}}
  - {case: a-rule-for-an-exit-code, reason: PodFailurePolicy,
     spec: {backoffLimit: 6, podFailurePolicy: {rules: [{action: FailJob, onExitCodes: {operator: In, values: [42]}}]}}}
played: true
job: jobs/indexed.yaml
patch: {spec: "${{spec}}"}
steps:
  - wait: {pods: [worker-0, worker-1]}
  - play: {exit: worker-1, code: 42}
expect:
  outcome: Failed
  objects: [{condition: Failed, match: {reason: "${{reason}}"}}, {pods: [worker-1]}]
---
kind: Test
name: job-with-a-failed-index-lets-the-others-finish
tags: [outcome, limits]
played: true
job: jobs/indexed.yaml
patch: {spec: {backoffLimit: null, backoffLimitPerIndex: 0}}
steps:
  - play: {exit: worker-1, code: 1}
  - wait: {job: {status: {failedIndexes: "1", active: 1}}}
  - play: {exit: worker-0}
expect:
  outcome: Failed
  objects: [{condition: Failed, match: {reason: FailedIndexes}}, {job: {status: {completedIndexes: "0"}}}]
---
kind: Test
name: job-replaces-a-pod-${{case}}
description: The Job controller waits 10 s before it does.
tags: [restarts]
parameters:
  - {case: within-its-backoff-limit, failed: 1, spec: {backoffLimit: 1}}
  - {case: whose-failure-a-rule-ignores, failed: null, spec: {podFailurePolicy: {rules: [{action: Ignore, onExitCodes: {operator: In, values: [42]}}]}}}
played: true
job: jobs/indexed.yaml
patch: {spec: "${{spec}}"}
steps:
  - play: {exit: worker-1, code: 42}
  - wait: {replica: worker-1, replaced: true, phase: Pending}
  - play: {exit: all}
expect:
  outcome: Succeeded
  objects: [{job: {status: {failed: "${{failed}}"}}}]
  never: [{replica: worker-0, replaced: true}]
---
kind: Test
name: job-counts-restarts-in-place-against-its-backoff-limit
tags: [restarts, limits]
played: true
job: jobs/indexed.yaml
patch: {spec: {backoffLimit: 1, template: {spec: {restartPolicy: OnFailure}}}}
steps:
  - play: {exit: worker-0, code: 1}
expect:
  outcome: Failed
  objects: [{condition: Failed, match: {reason: BackoffLimitExceeded}}]
  never: [{replica: worker-0, replaced: true}]
