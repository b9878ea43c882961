kind: Test
name: mpijob-with-${{case}}-has-its-files-rights-and-variables
tags: [mpijob, shapes]
x-plain: &plain
  pod: {}
  spec: {runPolicy: {}}
  account: ${{job}}-launcher
  hosts: "${{job}}-worker-0 slots=1\n${{job}}-worker-1 slots=1\n"
  exec: 'exec \$\{POD_NAME\} -- '
  env: [{name: NVIDIA_VISIBLE_DEVICES}, {name: I_MPI_HYDRA_BOOTSTRAP, value: rsh}, {name: I_MPI_HYDRA_BOOTSTRAP_EXEC, value: /etc/mpi/kubexec.sh}]
parameters:
  - {<<: *plain, case: no-settings}
  - {<<: *plain, case: its-own-account, pod: {serviceAccountName: own}, account: own}
  - {<<: *plain, case: a-main-container, spec: {mainContainer: mpi}, exec: --container mpi -- }
  - <<: *plain
    case: its-own-bootstrap
    pod: {containers: [{name: mpi, env: [{name: I_MPI_HYDRA_BOOTSTRAP, value: ssh}]}]}
    env: {$not: [{name: I_MPI_HYDRA_BOOTSTRAP, value: rsh}]}
  - <<: *plain
    case: a-launcher-with-a-gpu
    pod: {containers: [{name: mpi, resources: {limits: {nvidia.com/gpu: 1}}}]}
    spec: {slotsPerWorker: 2}
    hosts: "${{job}}-launcher slots=2\n${{job}}-worker-0 slots=2\n${{job}}-worker-1 slots=2\n"
    env: {$not: [{name: NVIDIA_VISIBLE_DEVICES}]}
job: jobs/idle.yaml
roles: {Launcher: {template: {spec: "${{pod}}"}}, Worker: 2}
patch: {spec: "${{spec}}"}
steps:
  - wait: [{pods: [launcher-0, worker-0, worker-1]}, {condition: Created}]
x-owned: &owned {ownerReferences: [{kind: MPIJob, name: "${{job}}", controller: true}]}
expect:
  outcome: Unfinished
  objects:
    - {object: "configmap/${{job}}-config", match: {metadata: *owned, data: {hostfile: "${{hosts}}", kubexec.sh: {$regex: "${{exec}}"}}}}
    - {object: "serviceaccount/${{account}}"}
    - object: role/${{job}}-launcher
      match:
        metadata: *owned
        rules: [{resources: [pods/exec], resourceNames: {$exactly: ["${{job}}-worker-0", "${{job}}-worker-1"]}}]
    - {object: "rolebinding/${{job}}-launcher", match: {metadata: *owned, subjects: [{name: "${{account}}"}]}}
    - replica: launcher-0
      match:
        metadata: {labels: {own: kept, training.kubeflow.org/job-role: master}, annotations: {own: kept}}
        spec:
          serviceAccountName: ${{account}}
          initContainers: [{name: kubectl-delivery, resources: {requests: &both {cpu: {$not: null}, memory: {$not: null}}, limits: *both}}]
          containers:
            - {name: mpi, env: "${{env}}", volumeMounts: [{mountPath: /etc/mpi}, {mountPath: /opt/kube}]}
            - {name: sidecar, env: null}
    - replica: worker-1
      match:
        metadata: {labels: {own: kept, training.kubeflow.org/replica-index: 1}, annotations: {own: kept}}
        spec: {containers: [{name: mpi, command: [sleep], volumeMounts: [{mountPath: /etc/mpi}]}, {name: sidecar, command: null}]}
---
kind: Test
name: mpijob-hosts-and-rights-follow-its-workers
tags: [mpijob, scaling]
played: true
job: jobs/idle.yaml
roles: {Launcher: 1, Worker: 1}
x-files: &files "configmap/${{job}}-config"
steps:
  - play: {start: all}
  - scale: {Worker: 2}
  - wait:
      - pods: [launcher-0, worker-0, worker-1]
      - {object: *files, match: {data: {hostfile: {$regex: worker-1}, discover_hosts.sh: {$regex: 'worker-0:1\s*\Z'}}}}
      - {object: "role/${{job}}-launcher", match: {rules: [{resourceNames: ["${{job}}-worker-1"]}]}}
  - play: {start: worker-1}
  - wait: {object: *files, match: {data: {discover_hosts.sh: {$regex: 'worker-0:1\s+echo \S+worker-1:1'}}}}
  - scale: {Worker: 1}
  - wait: [{pods: [launcher-0, worker-0]}, {object: *files, match: {data: {$not: {$regex: worker-1}}}}]
expect:
  outcome: Unfinished
  never: [{replica: launcher-0, replaced: true}, {replica: worker-0, replaced: true}]
---
kind: Test
name: mpijob-obeys-a-clean-up-policy-${{place}}
tags: [mpijob, clean-up]
parameters:
  - {place: under-its-spec, spec: {cleanPodPolicy: All}}
  - {place: under-its-run-policy, spec: {runPolicy: {cleanPodPolicy: All}}}
played: true
job: jobs/idle.yaml
roles: {Launcher: 1, Worker: 1}
patch: {spec: "${{spec}}"}
steps:
  - play: {start: all}
  - play: {exit: launcher-0, code: 0}
  - wait: {pods: []}
expect: {outcome: Succeeded}
---
kind: Test
name: mpijob-with-${{case}}-is-warned-of-and-gets-no-pods
tags: [mpijob, api]
parameters:
  - {case: no-launcher, roles: {Worker: 1}}
  - {case: two-launchers, roles: {Launcher: 2, Worker: 1}}
lint: false
tolerates: [invalid-job-spec]
job: jobs/idle.yaml
roles: ${{roles}}
steps:
  - wait: {event: MPIJobFailedValidation}
expect:
  outcome: Unfinished
  objects: [{pods: []}]
---
kind: Test
name: mpijob-fails-with-a-worker-that-failed
tags: [mpijob, outcome]
played: true
job: jobs/idle.yaml
roles: {Launcher: 1, Worker: 2}
steps:
  - play: {start: all}
  - play: {exit: worker-1, code: 1}
expect:
  outcome: Failed
  objects: [{job: {status: {completionTime: {$not: null}, replicaStatuses: {Worker: {failed: 1, active: 1}}}}}]
