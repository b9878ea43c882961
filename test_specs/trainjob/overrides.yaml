kind: Test
name: trainjob-${{plugin}}-takes-every-override-and-leaves-the-rest
tags: [plugins, overrides]
variables: {pod_group: {}, resources: {requests: {cpu: 10m, memory: 16Mi}, limits: {memory: 64Mi}}}
x-rank: &rank {fieldRef: {fieldPath: "metadata.annotations['batch.kubernetes.io/job-completion-index']"}}
x-ports: &ports [{containerPort: 9090}, {containerPort: 29500}]
parameters:
  - {plugin: plain, policy: {numNodes: 2}, env: [{name: KEPT}], foreign: ^(PET|JAX|DMLC|OMPI)_, ports: [{containerPort: 9090}]}
  - plugin: torch
    policy: {numNodes: 2, torch: {}}
    env:
      - {name: PET_NNODES, value: 3}
      - {name: PET_NPROC_PER_NODE, value: 5}
      - {name: PET_NODE_RANK, valueFrom: *rank}
      - {name: PET_MASTER_ADDR, value: "${{job}}-node-0-0.${{job}}"}
      - {name: PET_MASTER_PORT, value: 29500}
    foreign: ^(JAX|DMLC|OMPI)_
    ports: *ports
  - plugin: jax
    policy: {numNodes: 2, jax: {}}
    env:
      - {name: JAX_NUM_PROCESSES, value: 3}
      - {name: JAX_PROCESS_ID, valueFrom: *rank}
      - {name: JAX_COORDINATOR_ADDRESS, value: "${{job}}-node-0-0.${{job}}:29500"}
    foreign: ^(PET|DMLC|OMPI)_
    ports: *ports
  - plugin: xgboost
    policy: {numNodes: 2, xgboost: {}}
    env:
      - {name: DMLC_NUM_WORKER, value: 3}
      - {name: DMLC_TASK_ID, valueFrom: *rank}
      - {name: DMLC_TRACKER_URI, value: "${{job}}-node-0-0.${{job}}"}
      - {name: DMLC_TRACKER_PORT, value: 29500}
    foreign: ^(PET|JAX|OMPI)_
    ports: *ports
job: jobs/suspended.yaml
manifests: [runtimes/furnished.yaml]
x-env: &env
  - {name: SHARED, value: job}
  - {name: FROM_FIELD, valueFrom: {fieldRef: {fieldPath: metadata.name}}}
  - {name: FROM_LIMIT, valueFrom: {resourceFieldRef: {containerName: node, resource: limits.memory, divisor: 1Mi}}}
  - {name: FROM_MAP, valueFrom: {configMapKeyRef: {name: settings, key: a, optional: true}}}
  - {name: FROM_STORE, valueFrom: {secretKeyRef: {name: store, key: b, optional: true}}}
patch:
  metadata: {labels: {private: job}, annotations: {private: job}}
  spec:
    trainer:
      command: [train, "two words"]
      args: [--epochs, "3"]
      numNodes: 3
      numProcPerNode: 5
      env: *env
      resourcesPerNode: {requests: {cpu: 20m}, limits: {cpu: 30m}}
steps:
  - wait: {job: {status: {jobsStatus: [{name: node, suspended: 1}, {name: exporter, suspended: 2}]}}}
x-node: &node "job.batch/${{job}}-node-0"
x-sidecar: &sidecar
  name: sidecar
  command: {$exactly: [watch]}
  args: null
  ports: null
  env: {$exactly: [{name: OWN, value: sidecar}]}
  resources: {$exactly: {requests: {cpu: 1m}}}
expect:
  outcome: Unfinished
  objects:
    - object: jobset/${{job}}
      match:
        metadata:
          labels: {kept: runtime, private: null}
          annotations: {kept: runtime, private: null}
          ownerReferences: [{kind: TrainJob, name: "${{job}}", controller: true, blockOwnerDeletion: true}]
        spec: {suspend: true, replicatedJobs: [{name: node, replicas: 1}, {name: exporter, replicas: 2}]}
    - object: *node
      match:
        spec:
          parallelism: 3
          completions: 3
          backoffLimit: 4
          template:
            metadata:
              labels: {kept: runtime, scheduling.x-k8s.io/pod-group: null}
              annotations: {kept: runtime, scheduling.k8s.io/group-name: null}
            spec:
              initContainers: [{name: prepare, command: {$exactly: [prepare]}, env: {$exactly: [{name: OWN, value: prepare}]}}]
              containers:
                - *sidecar
                - name: node
                  command: {$exactly: [train, "two words"]}
                  args: {$exactly: [--epochs, "3"]}
                  env: *env
                  ports: ${{ports}}
                  resources: {$exactly: {requests: {cpu: 20m, memory: 16Mi}, limits: {cpu: 30m, memory: 64Mi}}}
                  volumeMounts: {$exactly: [{name: initializer, mountPath: /workspace}]}
    - {object: *node, match: {spec: {template: {spec: {containers: [{name: node, env: "${{env}}"}]}}}}}
    - {object: *node, match: {spec: {template: {spec: {containers: [{name: node, env: [{name: KEPT, value: runtime}]}]}}}}}
    - object: *node
      match: {spec: {template: {spec: {containers: [{name: node, env: {$not: [{name: {$regex: "${{foreign}}"}}]}}]}}}}
    - object: *node
      match: {spec: {template: {spec: {containers: [{name: node, env: {$not: [{name: SHARED}, {name: SHARED}]}}]}}}}
    - object: job.batch/${{job}}-exporter-1
      match:
        spec:
          parallelism: 2
          completions: 2
          template:
            spec:
              containers:
                - {command: {$exactly: [export]}, args: null, env: null, resources: {$exactly: {requests: {cpu: 2m}}}}
    - object: job.batch/${{job}}-model-initializer-0
      match:
        spec:
          parallelism: 1
          template:
            spec:
              containers:
                - *sidecar
                - name: model-initializer
                  command: null
                  resources: {$exactly: {}}
                  env: {$exactly: [{name: STORAGE_URI, value: "hf://runtime/model"}, {name: KEPT, value: runtime}]}
---
kind: Test
name: trainjob-${{plugin}}-with-no-override-is-as-its-runtime-says
tags: [plugins, overrides]
variables: {pod_group: {}, resources: {requests: {cpu: 10m, memory: 16Mi}, limits: {memory: 64Mi}}}
parameters:
  - {plugin: plain, policy: {numNodes: 2}, nodes: 2, env: {name: KEPT}}
  - {plugin: plain-of-no-size, policy: {}, nodes: 1, env: {name: KEPT}}
  - {plugin: torch, policy: {numNodes: 2, torch: {}}, nodes: 2, env: {name: PET_NNODES, value: 2}}
  - {plugin: torch-of-no-size, policy: {torch: {}}, nodes: 1, env: {name: PET_NNODES, value: 1}}
  - {plugin: jax, policy: {numNodes: 2, jax: {}}, nodes: 2, env: {name: JAX_NUM_PROCESSES, value: 2}}
  - {plugin: xgboost, policy: {numNodes: 2, xgboost: {}}, nodes: 2, env: {name: DMLC_NUM_WORKER, value: 2}}
job: jobs/suspended.yaml
manifests: [runtimes/furnished.yaml]
steps:
  - wait: {job: {status: {jobsStatus: [{name: node, suspended: 1}]}}}
expect:
  outcome: Unfinished
  objects:
    - object: job.batch/${{job}}-node-0
      match:
        spec:
          parallelism: ${{nodes}}
          completions: ${{nodes}}
          template:
            spec:
              containers:
                - name: node
                  command: {$exactly: [runtime-command]}
                  args: {$exactly: [runtime-argument]}
                  env: ["${{env}}", {name: SHARED, value: runtime}]
                  resources: {$exactly: "${{resources}}"}
---
kind: Test
name: trainjob-that-sets-only-${{field}}-keeps-the-rest
tags: [overrides]
variables:
  policy: {numNodes: 2, torch: {}}
  pod_group: {}
  resources: &resources {requests: {cpu: 10m, memory: 16Mi}, limits: {memory: 64Mi}}
x-kept: &kept {command: [runtime-command], args: [runtime-argument], merged: *resources}
parameters:
  - {<<: *kept, field: a-command, trainer: {command: [train]}, command: [train]}
  - {<<: *kept, field: arguments, trainer: {args: [fast]}, args: [fast]}
  - {<<: *kept, field: empty-resources, trainer: {resourcesPerNode: {}}}
  - <<: *kept
    field: a-request
    trainer: {resourcesPerNode: {requests: {memory: 32Mi}}}
    merged: {requests: {cpu: 10m, memory: 32Mi}, limits: {memory: 64Mi}}
  - <<: *kept
    field: a-gpu
    trainer: {resourcesPerNode: {limits: {nvidia.com/gpu: 2}}}
    merged: {requests: {cpu: 10m, memory: 16Mi}, limits: {memory: 64Mi, nvidia.com/gpu: "2"}}
job: jobs/suspended.yaml
manifests: [runtimes/furnished.yaml]
patch: {spec: {trainer: "${{trainer}}"}}
steps:
  - wait: {job: {status: {jobsStatus: [{name: node, suspended: 1}]}}}
expect:
  outcome: Unfinished
  objects:
    - object: job.batch/${{job}}-node-0
      match:
        spec:
          parallelism: 2
          template:
            spec:
              containers:
                - name: node
                  command: {$exactly: "${{command}}"}
                  args: {$exactly: "${{args}}"}
                  resources: {$exactly: "${{merged}}"}
---
kind: Test
name: trainjob-image-replaces-only-that-of-the-trainer
tags: [overrides]
variables: {policy: {torch: {}}, pod_group: {}, resources: {}}
job: jobs/suspended.yaml
manifests: [runtimes/furnished.yaml]
patch: {spec: {trainer: {image: "example.invalid/another:1"}}}
steps:
  - wait: {job: {status: {jobsStatus: [{name: node, suspended: 1}, {name: exporter, suspended: 2}]}}}
x-own: &own {$not: {$regex: another}}
expect:
  outcome: Unfinished
  objects:
    - object: job.batch/${{job}}-node-0
      match:
        spec:
          template:
            spec:
              initContainers: [{image: *own}]
              containers: [{name: node, image: {$regex: another}}, {name: sidecar, image: *own}]
    - {object: "job.batch/${{job}}-exporter-0", match: {spec: {template: {spec: {containers: [{image: *own}]}}}}}
---
kind: Test
name: trainjob-${{set}}-initializer-${{case}}
tags: [overrides, initializers]
variables: {policy: {torch: {}}, pod_group: {}, resources: {}}
x-whole: &whole
  case: takes-its-address-variables-and-secret
  given: {storageUri: "s3://job/files", env: [{name: KEPT, value: job}, {name: NEW, value: job}], secretRef: {name: store}}
  env: [{name: STORAGE_URI, value: "s3://job/files"}, {name: KEPT, value: job}, {name: NEW, value: job}]
  sources: [{configMapRef: {name: kept, optional: true}}, {secretRef: {name: store}}]
x-part: &part
  case: keeps-the-runtimes-address
  given: {env: [{name: NEW, value: job}]}
  sources: [{configMapRef: {name: kept, optional: true}}]
parameters:
  - {<<: *whole, set: dataset, other: model}
  - {<<: *whole, set: model, other: dataset}
  - <<: *part
    set: dataset
    other: model
    env: [{name: STORAGE_URI, value: "hf://runtime/dataset"}, {name: KEPT, value: runtime}, {name: NEW, value: job}]
  - <<: *part
    set: model
    other: dataset
    env: [{name: STORAGE_URI, value: "hf://runtime/model"}, {name: KEPT, value: runtime}, {name: NEW, value: job}]
job: jobs/suspended.yaml
manifests: [runtimes/furnished.yaml]
patch: {spec: {initializer: {"${{set}}": "${{given}}"}}}
steps:
  - wait: {job: {status: {jobsStatus: [{name: node, suspended: 1}]}}}
x-sidecar: &sidecar {name: sidecar, env: {$exactly: [{name: OWN, value: sidecar}]}, envFrom: null}
expect:
  outcome: Unfinished
  objects:
    - object: job.batch/${{job}}-${{set}}-initializer-0
      match:
        spec:
          template: {spec: {containers: [*sidecar, {env: {$exactly: "${{env}}"}, envFrom: {$exactly: "${{sources}}"}}]}}
    - object: job.batch/${{job}}-${{other}}-initializer-0
      match:
        spec:
          template:
            spec:
              containers:
                - *sidecar
                - env: {$exactly: [{name: STORAGE_URI, value: "hf://runtime/${{other}}"}, {name: KEPT, value: runtime}]}
                  envFrom: {$exactly: [{configMapRef: {name: kept, optional: true}}]}
    - object: job.batch/${{job}}-node-0
      match: {spec: {template: {spec: {containers: [{name: node, envFrom: null, env: {$not: [{name: NEW}]}}]}}}}
---
kind: Test
name: trainjob-overrides-reach-a-runtime-with-no-policy
tags: [overrides]
job: jobs/suspended.yaml
manifests:
  - apiVersion: trainer.kubeflow.org/v1alpha1
    kind: TrainingRuntime
    metadata: {name: probe}
    spec:
      template:
        spec:
          replicatedJobs:
            - name: trainer
              template:
                metadata: {labels: {trainer.kubeflow.org/trainjob-ancestor-step: trainer}}
                spec:
                  template:
                    spec:
                      schedulerName: nobody
                      containers:
                        - name: node
                          image: builtin:probe
                          command: [runtime-command]
                          env: [{name: SHARED, valueFrom: {fieldRef: {fieldPath: metadata.name}}}]
                          volumeMounts: &mounts [{name: data, mountPath: /a, subPath: a}, {name: data, mountPath: /b, subPath: b}]
                      volumes: [{name: data, emptyDir: {}}]
patch: {spec: {trainer: {numNodes: 2, command: [train], env: [{name: SHARED, value: job}]}}}
steps:
  - wait: {job: {status: {jobsStatus: [{name: trainer, suspended: 1}]}}}
expect:
  outcome: Unfinished
  objects:
    - object: job.batch/${{job}}-trainer-0
      match:
        spec:
          completions: 2
          template: {spec: {containers: [{command: [train], env: {$exactly: [{name: SHARED, value: job}]}, volumeMounts: *mounts}]}}
---
kind: Test
name: trainjob-${{plugin}}-leaves-a-runtime-with-no-trainer-step-as-it-is
tags: [plugins, overrides]
parameters:
  - {plugin: plain, policy: {numNodes: 1}}
  - {plugin: torch, policy: {numNodes: 1, torch: {}}}
  - {plugin: jax, policy: {numNodes: 1, jax: {}}}
  - {plugin: xgboost, policy: {numNodes: 1, xgboost: {}}}
job: jobs/suspended.yaml
manifests:
  - apiVersion: trainer.kubeflow.org/v1alpha1
    kind: TrainingRuntime
    metadata: {name: probe}
    spec:
      mlPolicy: ${{policy}}
      template:
        spec:
          replicatedJobs:
            - name: node
              template: {spec: {template: {spec: {containers: [{name: node, image: "builtin:probe", command: [own]}]}}}}
steps:
  - wait: {job: {status: {jobsStatus: [{name: node, suspended: 1}]}}}
expect:
  outcome: Unfinished
  objects: [{object: "job.batch/${{job}}-node-0", match: {spec: {template: {spec: {containers: [{command: [own]}]}}}}}]
