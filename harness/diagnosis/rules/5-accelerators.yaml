- cause: ranks-share-gpu
  means: two ranks of one pod chose the same GPU
  seen_in: [log]
  says: Duplicate GPU detected|Multiple Ranks are using the same GPU|Attempting to use the same CUDA device
  details:
    'rank (\d+) and rank (\d+) both on': 'Ranks \1 and \2 are on one GPU.'
  remedies:
    same CUDA device: Give the trainer and the vLLM server different GPUs with CUDA_VISIBLE_DEVICES, or colocate them.
  examples: |
    ncclInvalidUsage: This usually reflects invalid usage of NCCL library.⏎Duplicate GPU detected : rank 1 and rank 0 both on CUDA device 1b000

- cause: gpu-index-invalid
  means: the program asks for more GPUs than its pod has
  seen_in: [log]
  says: |
    (CUDA|HIP) (error|failure)\W+(\d+\W+)?invalid device ordinal|cuda runtime error \(\d+\) : invalid device ordinal|device >= 0 && device < num_gpus|AssertionError: Invalid device id
    But your machine only has: \[\d|deserialize object on CUDA device \d+ but torch\.cuda\.device_count\(\) is [1-9]|device_id cuda:\d+ is out of range
    number of required GPUs exceeds the total number of available|(World size \S+|local rank) is larger than the number of available GPUs|local rank \d+ is out of bounds|No slot \W\d+\W specified on host
  unless: NCCL INFO
  details:
    'machine only has: (\[[\d, ]+\])': 'It has only the GPUs \1.'
  remedies:
    deserialize object: Load the checkpoint with map_location, since it names a GPU that this pod lacks.
    required GPUs|World size: Lower tensor_parallel_size, or ask for that many GPUs.
  examples: |
    torch.AcceleratorError: CUDA error: invalid device ordinal
    MisconfigurationException: You requested gpu: [0, 1]⏎ But your machine only has: [0]
    ValueError: The number of required GPUs exceeds the total number of available GPUs in the placement group.

- cause: gpu-out-of-memory
  means: vLLM finds too little of the GPU's memory for its model and cache
  seen_in: [log]
  says: |
    No available memory for the cache blocks|larger than the (maximum number of tokens that can be stored in|available) KV cache
    Free memory on device .* is less than desired GPU memory utilization|out of memory at \S*cumem_allocator
  remedy: Raise gpu_memory_utilization, lower max_model_len, or spread the model over more GPUs.
  remedies:
    Free memory on device|cumem_allocator: The trainer or another process holds that GPU's memory. Lower gpu_memory_utilization, offload the trainer's state, or give vLLM its own GPU.
  examples: |
    ValueError: No available memory for the cache blocks. Try increasing `gpu_memory_utilization` when initializing the engine.
    ValueError: Free memory on device (9.1/79.2 GiB) on startup is less than desired GPU memory utilization (0.9, 71.3 GiB).

- cause: gpu-out-of-memory
  means: the model does not fit in the GPU's memory
  seen_in: [log]
  says: Some modules are dispatched on the CPU or the disk|No executable batch size found|trying to offload the whole model to the disk
  remedy: Use a smaller model or shorter sequences, more GPUs, or a GPU with more memory.
  examples: |
    RuntimeError: No executable batch size found, reached zero.

- cause: gpu-out-of-memory
  means: the model or its batch does not fit in the TPU's memory
  seen_in: [log]
  says: Ran out of memory in memory space (hbm|vmem|smem)|Exceeded hbm capacity|Attempting to (allocate|reserve) [\d.]+\w.* That was not possible|total memory required for HLO temporaries
  remedy: Use a smaller batch or sequence, shard or rematerialise more, or use a larger TPU slice.
  remedies:
    memory space [vs]mem: Use smaller blocks in the kernel, or raise xla_tpu_scoped_vmem_limit_kib.
  details:
    'Used ([\d.]+\w) of ([\d.]+\w)': 'It needs \1, and has \2.'
    'temporaries \(([\d.]+\w)\) exceeds available HBM \(([\d.]+\w)\)': 'It needs \1, and has \2.'
  examples: |
    XlaRuntimeError: RESOURCE_EXHAUSTED: XLA:TPU compile permanent error. Ran out of memory in memory space hbm. Used 19.2G of 15.7G hbm.
    ValueError: RESOURCE_EXHAUSTED: Error allocating device buffer: Attempting to allocate 2.00G. That was not possible. There are 1.1G free.

- cause: gpu-unusable
  means: the program cannot open the TPU
  seen_in: [log]
  says: (Error|Exception)\b.*(Unable to initialize backend \Wtpu|TPU initialization failed|TPU is already in use|Failed to get global TPU topology|No (ba16c7433 device|TPU devices?( were)?) found)
  unless: \bINFO\b|^\W*I\d{4} |Warning
  remedy: Check that the pod asks for google.com/tpu, that libtpu matches the framework, and that every host of the slice runs the program.
  remedies:
    already in use|resource busy|lockfile: Only one process may open a TPU. End the other one, and remove /tmp/libtpu_lockfile.
  examples: |
    RuntimeError: Unable to initialize backend 'tpu': ABORTED: The TPU is already in use by process with pid 41.
  harmless: |
    INFO:jax._src.xla_bridge:Unable to initialize backend 'tpu': INTERNAL: Failed to open libtpu.so

- cause: gpu-unusable
  means: the node's DRA driver cannot prepare the devices that the pod claims
  seen_in: [status]
  says: Failed to prepare dynamic resources|FailedPrepareDynamicResources|NodePrepareResources? failed|DRA driver \S+ is not registered
  cleared_by: Started container|Container started
  remedy: Check that the driver's kubelet plugin runs on that node, and read its log.
  details:
    '(?:DRA driver|plugin name) ([\w.-]+) (?:is not registered|not found)': 'The driver \1 is not registered there.'
  examples: |
    Warning FailedPrepareDynamicResources kubelet plugin name gpu.example.com not found in the list of registered DRA plugins

- cause: gpu-unusable
  means: the GPU is too old for the number format or the kernel that the program chose
  seen_in: [log]
  says: |
    FlashAttention only supports Ampere|FlashAttention\d? requires compute capability|Bfloat16 is only supported on GPUs with compute capability|tf32 requires Ampere
    Your setup doesn.t support bf16|Current CUDA Device does not support bfloat16|Feature \W+bf16\W requires \.target|compute capability [\d.]+ or higher (is )?required for FP8|type fp8e4nv not supported in this architecture
  unless: warning
  blame: workload
  remedy: Turn that feature off (fp16 for bf16, sdpa for FlashAttention), or run on a newer GPU, and check that the pod sees it.
  examples: |
    RuntimeError: FlashAttention only supports Ampere GPUs or newer.
    ValueError: Your setup doesn't support bf16/gpu.

- cause: gpu-unusable
  means: the node's NVLink fabric is not ready
  seen_in: [log]
  says: (error|failure)\W+(\d+\W+)?system not yet initialized|CUDA_ERROR_SYSTEM_NOT_READY
  unless: Warning:|failed call to cuInit
  remedy: Start nvidia-fabricmanager on the node, in the same version as its driver.
  examples: |
    RuntimeError: Unexpected error from cudaGetDeviceCount(). Error 802: system not yet initialized
