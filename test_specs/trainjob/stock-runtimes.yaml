# `lint: false` keeps `explore` from starting with these jobs, whose runtimes have images of many gigabytes.
kind: Test
name: trainjob-on-${{runtime}}-takes-its-overrides
tags: [stock-runtimes, overrides]
x-plain: &plain {trainer: node, nodes: 3, more: {name: node}}
x-mpi: &mpi
  trainer: launcher
  nodes: 1
  variable: {name: OMPI_MCA_orte_set_default_slots, value: 2}
  more: {name: node, template: {spec: {parallelism: 2, template: {spec: {containers: [{command: [/usr/sbin/sshd], env: [{name: RATE}]}]}}}}}
parameters:
  - {<<: *plain, runtime: torch-distributed, variable: {name: PET_NPROC_PER_NODE, value: 2}}
  - {<<: *plain, runtime: jax-distributed, variable: {name: JAX_NUM_PROCESSES, value: 3}}
  - {<<: *plain, runtime: xgboost-distributed, variable: {name: DMLC_NUM_WORKER, value: 3}}
  - {<<: *mpi, runtime: deepspeed-distributed}
  - {<<: *mpi, runtime: mlx-distributed}
lint: false
job: jobs/suspended.yaml
patch:
  spec:
    runtimeRef: {name: "${{runtime}}", kind: null}
    trainer:
      image: builtin:probe
      command: [train]
      numNodes: 3
      numProcPerNode: 2
      env: [{name: RATE, value: "0.1"}]
      resourcesPerNode: {requests: {cpu: 20m}}
    runtimePatches:
      - manager: example.com/test
        trainingRuntimeSpec:
          template:
            metadata: {labels: {new: patch}}
            spec: {replicatedJobs: [{name: "${{trainer}}", template: {spec: {template: {spec: {nodeSelector: {pool: a}}}}}}]}
steps:
  - wait: {job: {status: {jobsStatus: [{name: node, suspended: 1}]}}}
expect:
  outcome: Unfinished
  objects:
    - job: {spec: {runtimeRef: {apiGroup: trainer.kubeflow.org, kind: ClusterTrainingRuntime}, managedBy: trainer.kubeflow.org/trainjob-controller}}
    - {object: "jobset/${{job}}", match: {spec: {replicatedJobs: ["${{more}}"]}}}
    - object: jobset/${{job}}
      match:
        metadata: {labels: {new: patch}}
        spec:
          replicatedJobs:
            - name: ${{trainer}}
              template:
                spec:
                  parallelism: ${{nodes}}
                  template:
                    spec:
                      nodeSelector: {pool: a}
                      containers:
                        - {name: node, command: {$exactly: [train]}, env: [{name: RATE}, "${{variable}}"], resources: {requests: {cpu: 20m}}}
---
kind: Test
name: trainjob-torchtune-${{model}}-${{case}}
tags: [stock-runtimes, plugins, torchtune]
x-many: &many {model: llama3.2-1b, processes: null, resources: null, args: null, start: "--rdzv_endpoint=[^ ]*-node-0-0[^ ]*:29500\", \"", path: tokenizer.path}
x-one: &one {<<: *many, resources: {limits: {nvidia.com/gpu: 1}}, start: ""}
x-lora: &lora "model.lora_attn_modules=[q_proj]"
parameters:
  - {<<: *many, case: in-full-on-the-runtimes-gpus, recipe: full_finetune_distributed, config: llama3_2/1B_full}
  - {<<: *many, model: llama3.2-3b, case: in-full-on-four-gpus, resources: {limits: {nvidia.com/gpu: 4}}, recipe: full_finetune_distributed, config: llama3_2/3B_full}
  - {<<: *many, model: qwen2.5-1.5b, case: in-full, recipe: full_finetune_distributed, config: qwen2_5/1.5B_full, path: tokenizer.merges_file}
  - {<<: *one, case: in-full-on-one-gpu, recipe: full_finetune_single_device, config: llama3_2/1B_full_single_device}
  - {<<: *one, case: in-full-in-one-process, resources: null, processes: 1, recipe: full_finetune_single_device, config: llama3_2/1B_full_single_device}
  - {<<: *many, case: by-lora, args: [*lora], recipe: lora_finetune_distributed, config: llama3_2/1B_lora}
  - {<<: *one, case: by-lora-on-one-gpu, args: [*lora], recipe: lora_finetune_single_device, config: llama3_2/1B_lora_single_device}
  - {<<: *one, case: by-qlora, args: [*lora, model.quantize_base=True], recipe: lora_finetune_single_device, config: llama3_2/1B_qlora_single_device}
  - {<<: *one, case: with-quantizing-off, args: [*lora, model.quantize_base=False], recipe: lora_finetune_single_device, config: llama3_2/1B_lora_single_device}
  - {<<: *one, case: by-dora, args: [*lora, model.quantize_base=True, model.use_dora=True], recipe: lora_finetune_single_device, config: llama3_2/1B_lora_single_device}
  - {<<: *one, case: with-dora-off, args: [*lora, model.quantize_base=true, model.use_dora=False], recipe: lora_finetune_single_device, config: llama3_2/1B_qlora_single_device}
lint: false
job: jobs/suspended.yaml
patch:
  spec:
    runtimeRef: {name: "torchtune-${{model}}", kind: null}
    initializer: {dataset: {storageUri: "hf://job/dataset"}}
    trainer:
      image: builtin:probe
      command: [tune, run]
      args: ${{args}}
      numProcPerNode: ${{processes}}
      resourcesPerNode: ${{resources}}
steps:
  - wait: {job: {status: {jobsStatus: [{name: dataset-initializer, suspended: 1}, {name: model-initializer, suspended: 1}]}}}
expect:
  outcome: Unfinished
  objects:
    - object: jobset/${{job}}
      match:
        spec:
          replicatedJobs:
            - {name: dataset-initializer, template: {spec: {template: {spec: {containers: [{env: [{value: "hf://job/dataset"}]}]}}}}}
            - name: node
              dependsOn: [{name: dataset-initializer}, {name: model-initializer}]
              template:
                spec:
                  template:
                    spec:
                      containers:
                        - command: {$regex: '^\["tune", "run", "${{start}}${{recipe}}", "--config", "${{config}}", "output_dir=.*${{path}}=.*checkpoint_dir='}
                          args: ${{args}}
                          env: {$not: [{name: PET_MASTER_ADDR}]}
---
kind: Test
name: trainjob-torchtune-with-${{case}}-is-refused
tags: [stock-runtimes, api, torchtune]
parameters:
  - {case: two-nodes, runtime: torchtune-llama3.2-1b, trainer: {numNodes: 2}, says: must be 1}
  - {case: lora-on-two-nodes, runtime: torchtune-llama3.2-1b, trainer: {numNodes: 2, args: ["model.lora_attn_modules=[q]"]}, says: multi-node}
  - {case: qlora-on-two-gpus, runtime: torchtune-llama3.2-3b, trainer: {args: [model.quantize_base=True]}, says: QLoRA}
  - {case: qlora-for-qwen, runtime: torchtune-qwen2.5-1.5b, trainer: {numProcPerNode: 1, args: [model.quantize_base=True]}, says: QLoRA}
  - {case: its-own-output, runtime: torchtune-llama3.2-1b, trainer: {args: [output_dir=/mine]}, says: output_dir}
  - {case: its-own-tokenizer, runtime: torchtune-llama3.2-1b, trainer: {args: [epochs=1, tokenizer.path=/mine]}, says: tokenizer.path}
  - {case: no-model, runtime: torch-distributed, trainer: {}, says: pretrained model}
job:
  apiVersion: trainer.kubeflow.org/v1alpha1
  kind: TrainJob
  metadata: {name: probe}
  spec: {runtimeRef: {name: "${{runtime}}"}, suspend: true, trainer: {image: "builtin:probe", command: [tune, run]}}
patch: {spec: {trainer: "${{trainer}}"}}
expect: {refused: "${{says}}"}
