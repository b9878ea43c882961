kind: Test
name: mpijob-with-${{case}}-is-refused
tags: [api, robust_controller]
parameters:
  - {case: an-unknown-implementation, spec: {mpiImplementation: MyMPI}, says: mpiImplementation}
  - {case: no-roles, spec: {mpiReplicaSpecs: null}, says: mpiReplicaSpecs}
  - {case: slots-in-words, spec: {slotsPerWorker: two}, says: slotsPerWorker}
lint: false
job: jobs/probe.yaml
patch: {spec: "${{spec}}"}
expect: {refused: "${{says}}"}
---
kind: Test
name: mpijob-with-an-unknown-launcher-policy-is-refused
tags: [api]
known_failures:
  - {operator: 'v0\.8\.0', reason: "MPI Operator v0.8.0's CRD lists no choices for launcherCreationPolicy"}
lint: false
job: jobs/probe.yaml
patch: {spec: {launcherCreationPolicy: Sometimes, runPolicy: {suspend: true}}}
expect: {refused: launcherCreationPolicy}
---
kind: Test
name: mpijob-with-${{case}}-does-not-run
description: There is no webhook, so the operator says in an event what is wrong.
tags: [api, events]
parameters:
  - {case: no-launcher, patch: {spec: {mpiReplicaSpecs: {Launcher: null}}}, says: Launcher}
  - {case: two-launchers, patch: {spec: {mpiReplicaSpecs: {Launcher: {replicas: 2}}}}, says: Launcher..replicas}
  - {case: a-role-of-no-workers, patch: {spec: {mpiReplicaSpecs: {Worker: {replicas: 0}}}}, says: Worker..replicas}
  - {case: an-uncounted-role-of-workers, patch: {spec: {mpiReplicaSpecs: {Worker: {replicas: null}}}}, says: Worker..replicas}
  - {case: no-containers, patch: {spec: {mpiReplicaSpecs: {Worker: {template: {spec: {containers: []}}}}}}, says: containers}
  - {case: a-launcher-that-always-restarts, patch: {spec: {mpiReplicaSpecs: {Launcher: {restartPolicy: Always}}}}, says: restartPolicy}
  - {case: restarts-by-exit-code, patch: {spec: {mpiReplicaSpecs: {Worker: {restartPolicy: ExitCode}}}}, says: restartPolicy}
  - {case: negative-slots, patch: {spec: {slotsPerWorker: -1}}, says: slotsPerWorker}
  - {case: an-unknown-clean-up, patch: {spec: {runPolicy: {cleanPodPolicy: Some}}}, says: cleanPodPolicy}
  - {case: a-negative-ttl, patch: {spec: {runPolicy: {ttlSecondsAfterFinished: -1}}}, says: ttlSecondsAfterFinished}
  - {case: a-negative-deadline, patch: {spec: {runPolicy: {activeDeadlineSeconds: -1}}}, says: activeDeadlineSeconds}
  - {case: a-negative-backoff-limit, patch: {spec: {runPolicy: {backoffLimit: -1}}}, says: backoffLimit}
  - {case: a-name-that-starts-with-a-digit, patch: {metadata: {name: 1mpi}}, says: metadata.name}
  - {case: a-name-with-a-dot, patch: {metadata: {name: a.mpi}}, says: metadata.name}
  - {case: a-name-too-long-for-its-last-worker, says: metadata.name,
     patch: {metadata: {name: a-name-of-fifty-four-characters-fits-only-ten-workers0}, spec: {mpiReplicaSpecs: {Worker: {replicas: 11}}}}}
requires: [own-namespace]
tolerates: [invalid-job-spec, invalid-name]
lint: false
job: jobs/probe.yaml
patch: ${{patch}}
steps:
  - wait: {event: ValidationError, match: {type: Warning, message: {$regex: "${{says}}"}}}
expect:
  outcome: Unfinished
  objects: [{pods: []}, {object: "configmap/${{job}}-config", absent: true}]
---
kind: Test
name: mpijob-with-the-longest-name-runs
tags: [api]
requires: [own-namespace]
played: true
job: jobs/probe.yaml
patch: {metadata: {name: a-name-of-fifty-four-characters-fits-only-ten-workers0}}
steps:
  - wait: {pods: [launcher-0, worker-0, worker-1]}
expect: {outcome: Unfinished}
