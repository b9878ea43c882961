kind: Test
name: ${{kind}}-${{replica}}-of-${{shape}}-has-its-variables-and-service
tags: [shapes, "${{kind}}"]
x-jax: &jax {kind: jaxjob, container: jax, port: {name: jaxjob-port, port: 6666}, restart: Never, label: null}
x-xgboost: &xgboost {kind: xgboostjob, container: xgboost, port: {name: xgboostjob-port, port: 9999}, restart: Never, label: null}
x-paddle: &paddle {kind: paddlejob, container: paddle, port: {name: master, port: 36543}, restart: OnFailure, label: null}
x-own-address: &own-address [{name: PADDLE_MASTER, value: "$(POD_IP_DUMMY):36543"}, {name: POD_IP_DUMMY, valueFrom: {fieldRef: {fieldPath: status.podIP}}}]
parameters:
  - <<: *jax
    shape: three
    roles: {Worker: 3}
    replica: worker-2
    env:
      - {name: COORDINATOR_ADDRESS, value: "${{job}}-worker-0"}
      - {name: COORDINATOR_PORT, value: 6666}
      - {name: NUM_PROCESSES, value: 3}
      - {name: PROCESS_ID, value: 2}
  - <<: *jax
    shape: one-with-a-port
    roles: {Worker: {template: {spec: {containers: [{name: jax, ports: [{name: jaxjob-port, containerPort: 3000}]}]}}}}
    replica: worker-0
    label: master
    port: {port: 3000}
    env: [{name: COORDINATOR_PORT, value: 3000}, {name: NUM_PROCESSES, value: 1}, {name: PROCESS_ID, value: 0}]
  - {<<: *xgboost, shape: one, roles: {Master: 1}, replica: master-0, label: master, env: [{name: WORLD_SIZE, value: 1}, {name: RANK, value: 0}]}
  - <<: *xgboost
    shape: three
    roles: {Master: {template: {spec: {containers: [{name: xgboost, ports: [{name: xgboostjob-port, containerPort: 3000}]}]}}}, Worker: 2}
    replica: worker-1
    env:
      - {name: MASTER_ADDR, value: "${{job}}-master-0"}
      - {name: MASTER_PORT, value: 3000}
      - {name: WORLD_SIZE, value: 3}
      - {name: RANK, value: 2}
      - {name: WORKER_PORT, value: 9999}
      - {name: WORKER_ADDRS, value: "${{job}}-worker-0,${{job}}-worker-1"}
  - {<<: *paddle, shape: workers, roles: {Worker: 2}, replica: worker-0, env: *own-address}
  - <<: *paddle
    shape: workers
    roles: {Worker: 2}
    replica: worker-1
    env: [{name: PADDLE_MASTER, value: "${{job}}-worker-0:36543"}, {name: PADDLE_NNODES, value: 2}, {name: PADDLE_JOB_ID, value: "${{job}}"}]
  - {<<: *paddle, shape: servers, roles: &servers {Master: 2, Worker: 1}, replica: master-0, label: master, env: *own-address}
  - {<<: *paddle, shape: servers, roles: *servers, replica: master-1, label: master, env: [&master {name: PADDLE_MASTER, value: "${{job}}-master-0:36543"}, {name: PADDLE_SERVER_NUM, value: 1}]}
  - {<<: *paddle, shape: servers, roles: *servers, replica: worker-0, env: [*master, {name: PADDLE_TRAINER_NUM, value: 1}, {name: PADDLE_NNODES, value: 3}]}
job: ${{kind}}/jobs/idle.yaml
roles: ${{roles}}
steps:
  - wait: [{replica: "${{replica}}"}, {service: "${{replica}}"}, {condition: Created}]
x-owned: &owned [{kind: "${{job_kind}}", name: "${{job}}", controller: true}]
expect:
  outcome: Unfinished
  objects:
    - replica: ${{replica}}
      match:
        metadata:
          ownerReferences: *owned
          annotations: {own: kept}
          labels: {own: kept, training.kubeflow.org/operator-name: "${{kind}}-controller", training.kubeflow.org/job-role: "${{label}}"}
        spec:
          restartPolicy: ${{restart}}
          containers: [{name: "${{container}}", env: "${{env}}"}, {name: sidecar, env: "${{env}}", ports: null}]
    - {replica: "${{replica}}", match: {spec: {containers: [{env: [{name: OWN, value: kept}, {name: PYTHONUNBUFFERED, value: 1}]}]}}}
    - {service: "${{replica}}", match: {metadata: {ownerReferences: *owned}, spec: {clusterIP: None, ports: ["${{port}}"]}}}
    - {condition: Created, match: {reason: "${{job_kind}}Created"}}
---
kind: Test
name: ${{kind}}-of-${{shape}}-succeeds-only-with-${{last}}
tags: [outcome, "${{kind}}"]
parameters:
  - {kind: jaxjob, shape: workers, roles: {Worker: 2}, first: worker-0, last: worker-1}
  - {kind: paddlejob, shape: workers, roles: {Worker: 2}, first: worker-0, last: worker-1}
  - {kind: paddlejob, shape: servers, roles: {Master: 1, Worker: 1}, first: worker-0, last: master-0}
  - {kind: xgboostjob, shape: two, roles: {Master: 1, Worker: 1}, first: worker-0, last: master-0}
  - {kind: mpijob, shape: two, roles: {Launcher: 1, Worker: {restartPolicy: Never}}, first: worker-0, last: launcher-0}
played: true
job: ${{kind}}/jobs/idle.yaml
roles: ${{roles}}
steps:
  - play: {start: all}
  - play: {exit: "${{first}}", code: 0}
  - wait: [{condition: Running}, {job: {status: {replicaStatuses: {Worker: {succeeded: 1}}}}}]
  - play: {exit: "${{last}}", code: 0}
expect:
  outcome: Succeeded
  objects: [{condition: Succeeded, match: {reason: "${{job_kind}}Succeeded"}}]
  order: [{replica: "${{last}}", phase: Succeeded}, {condition: Succeeded}]
---
kind: Test
name: ${{kind}}-replaces-a-killed-worker-and-a-lost-service-but-fails-with-code-1
tags: [restarts, "${{kind}}"]
x-retrying: &retrying {replicas: 2, restartPolicy: ExitCode}
parameters:
  - {kind: jaxjob, roles: {Worker: *retrying}}
  - {kind: paddlejob, roles: {Worker: *retrying}}
  - {kind: xgboostjob, roles: {Master: 1, Worker: *retrying}}
played: true
job: ${{kind}}/jobs/idle.yaml
roles: ${{roles}}
steps:
  - play: {start: all}
  - delete: {service: worker-0}
  - wait: {service: worker-0, replaced: true}
  - play: {exit: worker-1, code: 137}
  - wait: [{replica: worker-1, replaced: true}, {event: "${{job_kind}}Restarting"}]
  - play: {start: worker-1}
  - wait: [{condition: Running}, {job: {status: {replicaStatuses: {Worker: {active: 2}}}}}]
  - play: {exit: worker-1, code: 1}
expect:
  outcome: Failed
  never: [{replica: worker-0, replaced: true}]
---
kind: Test
name: ${{kind}}-that-multikueue-manages-gets-no-pods
tags: [managed-by, "${{kind}}"]
parameters: [{kind: xgboostjob}, {kind: paddlejob}, {kind: mpijob}]
job: ${{kind}}/jobs/idle.yaml
patch: {spec: {runPolicy: {managedBy: kueue.x-k8s.io/multikueue}}}
steps:
  - {hold: [{pods: []}, {job: {status: {startTime: null}}}], for: 1}
expect: {outcome: Unfinished}
---
kind: Test
name: ${{kind}}-with-${{case}}-is-refused
tags: [api, "${{kind}}"]
x-role: &role {case: an-unknown-role, roles: {Chief: 1}, more: {}, says: Unsupported value}
x-image: &image {case: no-image, more: {}, says: image}
x-name: &name {case: a-name-with-a-leading-digit, more: {metadata: {name: 1a}}, says: metadata.name}
x-manager: &manager {case: an-unknown-manager, roles: {Master: 1}, more: {spec: {runPolicy: {managedBy: example.com/me}}}, says: managedBy}
x-imageless: &imageless {template: {spec: {containers: [{name: sidecar, image: null}]}}}
parameters:
  - {<<: *role, kind: jaxjob}
  - {<<: *role, kind: xgboostjob}
  - {<<: *role, kind: paddlejob}
  - {<<: *image, kind: jaxjob, roles: {Worker: *imageless}}
  - {<<: *image, kind: xgboostjob, roles: {Master: *imageless}}
  - {<<: *image, kind: paddlejob, roles: {Master: *imageless}}
  - {<<: *name, kind: jaxjob, roles: {Worker: 1}}
  - {<<: *name, kind: xgboostjob, roles: {Master: 1}}
  - {<<: *name, kind: paddlejob, roles: {Master: 1}}
  - {<<: *manager, kind: xgboostjob}
  - {<<: *manager, kind: paddlejob}
  - {kind: xgboostjob, case: two-masters, roles: {Master: 2}, more: {}, says: must be 1}
  - {kind: xgboostjob, case: no-master, roles: {Worker: 1}, more: {}, says: must be present}
lint: false
job: ${{kind}}/jobs/idle.yaml
roles: ${{roles}}
patch: ${{more}}
expect: {refused: "${{says}}"}
---
kind: Test
name: ${{kind}}-starts-suspended-and-misses-its-deadline-once-resumed
tags: [suspension, limits, "${{kind}}"]
parameters: [{kind: jaxjob}, {kind: xgboostjob}, {kind: paddlejob}, {kind: mpijob}]
job: ${{kind}}/jobs/idle.yaml
patch: {spec: {runPolicy: {suspend: true, activeDeadlineSeconds: 1, cleanPodPolicy: All}}}
steps:
  - wait: [{condition: Created}, {condition: Suspended}, {pods: []}, {job: {status: {startTime: null}}}]
  - suspend: false
  - wait: {job: {status: {startTime: {$not: null}}}}
  - {hold: {job: {}}, for: 2}
  # Kubeflow's v1.9.4 sets no timer for a deadline.
  - patch: {metadata: {annotations: {touched: "yes"}}}
  - wait: [{condition: Failed}, {pods: []}, {job: {status: {completionTime: {$not: null}}}}]
expect: {outcome: Failed}
---
kind: Test
name: ${{kind}}-grows-shrinks-and-has-a-selector-for-its-workers
tags: [scaling, "${{kind}}"]
parameters: [{kind: jaxjob}, {kind: paddlejob}]
job: ${{kind}}/jobs/idle.yaml
roles: {Worker: 1}
steps:
  - wait: {pods: [worker-0]}
  - scale: {Worker: 2}
  - wait: [{pods: &two [worker-0, worker-1]}, {services: *two}]
  - scale: {Worker: 1}
  - wait: [{pods: [worker-0]}, {services: [worker-0]}]
expect:
  outcome: Unfinished
  objects: [{job: {status: {replicaStatuses: {Worker: {selector: {$regex: "job-name=${{job}},.*replica-type=worker"}}}}}}]
  never: [{replica: worker-0, replaced: true}]
