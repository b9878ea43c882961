kind: Test
name: trainjob-past-its-deadline-gets-no-jobset-while-its-watch-lags
tags: [outcome]
known_failures:
  - operator: 'v2\.3\.0'
    cause: invariant-violated
    reason: Trainer v2.3.0 makes and deletes the JobSet in a loop until its cache shows that the job has failed
played: true
job: jobs/plain.yaml
manifests: [runtimes/probe.yaml]
patch: {spec: {activeDeadlineSeconds: 10}}
steps:
  - api: {hold: job}
  - wait: {condition: Failed}
  - pause: 1
expect: {outcome: Any, invariants: strict}
