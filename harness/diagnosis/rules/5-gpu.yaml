- cause: shm-too-small
  means: the pod's /dev/shm is too small for the program's shared memory
  seen_in: [log]
  says: |
    (out of|insufficient) shared memory|is killed by signal: Bus error|Unexpected bus error encountered in worker
    unable to (write to|resize|stretch|mmap \d+ bytes from) file </torch_|unable to allocate shared memory\(shm\)
    Error while (creating|attaching to) shared memory segment|failed to extend /dev/shm/|NCCL WARN.*posix_fallocate failed
    /dev/shm\S*.*(No space left|not enough space)|(No space left|ENOSPC).*(/dev/shm|/psm_)|shared.memory.*No space left
    not enough space for \S+ \(the shared-memory|multiprocessing/(synchronize|heap|shared_memory)\.py.*\n(.*\n){0,2}.*No space left
    object store size .* exceeds /dev/shm size
  # A GPU kernel has shared memory too, and NCCL tries some calls again.
  unless: triton|OutOfResources|out of resource|- retrying
  details:
    '\(size (\d+)\)|(?:to|mmap) (\d+) bytes': 'It failed to get \1\2 bytes, and a pod has 64 MB unless it asks for more.'
  examples: |
    ERROR: Unexpected bus error encountered in worker. This might be caused by insufficient shared memory (shm).
    RuntimeError: unable to write to file </torch_61_2254_0>: No space left on device (28)
    misc/shmutils.cc:72 NCCL WARN Error: failed to extend /dev/shm/nccl-x7Zq to 9637892 bytes⏎RuntimeError: NCCL error: unhandled system error
    OSError: [Errno 28] No space left on device: '/dev/shm/cache-3'
    File "/usr/lib/python3.11/multiprocessing/synchronize.py", line 57, in __init__⏎OSError: [Errno 28] No space left on device
    ValueError: The configured object store size (9 GB) exceeds /dev/shm size (0.06 GB).
  harmless: |
    NOTE: The SHMEM allocation limit is set to the default of 64MB.  This may be insufficient for PyTorch.
    triton.runtime.OutOfResources: out of resource: out of shared memory, Required: 131072

- cause: gpu-out-of-memory
  means: the model or its batch does not fit in the GPU's memory
  seen_in: [log]
  says: |
    OOM when allocating tensor.*GPU|\b(CUDA|HIP|XPU|NPU|MPS backend) out of memory|\b(CUDA|HIP|cuda runtime) (error|failure)\W+(\d+\W+)?out of memory
    \btorch\.(cuda\.)?OutOfMemoryError|cudaErrorMemoryAllocation|cupy\S*OutOfMemoryError|Out of memory error on GPU|Failed to CUDA [cm]alloc
    (Error|Exception|status)\b.*(GPU|cuda).*out.of.memory|(Gpu|Cuda)LaunchKernel.*out of memory|(CUBLAS|CUDNN|CUSOLVER|CUSPARSE)_STATUS_\w*ALLOC(ATION)?_FAILED
    RESOURCE.?EXHAUSTED\w*\W.*(Out of memory (while trying to allocate|allocating)|Failed to allocate request for|Ran out of memory in memory space)
    Dst tensor is not initialized|ResourceExhaustedError.*failed to allocate memory
  # Frameworks try again with less, or with another algorithm.
  unless: 'device:CPU:\d+ by allocator \w*cpu|not a failure|NCCL INFO|Falling back|\bretrying\b'
  details:
    '(?i)Tried to allocate ([\d.]+ \w+)': 'It asked for \1 more.'
    'total capac\w+ of ([\d.]+ \w+) of which ([\d.]+ \w+) is free': 'The GPU has \1, of which \2 was free.'
    '([\d.]+ \w+) total capacity.*; ([\d.]+ \w+) free': 'The GPU has \1, of which \2 was free.'
    'tensor with shape ?(\[[\d,]+\]) and type (\w+)': 'It asked for a \2 tensor of shape \1.'
    '(?:trying to allocate|allocating|request for) ([\d.]+ ?\w+)\b(?! with)': 'It asked for \1.'
  remedies:
    (Xla|Jax)RuntimeError: Use a smaller batch, or shard the model. If another process shares the GPU, set XLA_PYTHON_CLIENT_PREALLOCATE=false.
    -packages/vllm/: Lower vLLM's gpu_memory_utilization or max_model_len, use a smaller batch, or give vLLM its own GPUs.
    torch|CUDA out of memory: Use a smaller batch or shorter sequences, gradient checkpointing, or sharding (FSDP, ZeRO), or a GPU with more memory. Check that no other process is on that GPU.
  examples: |
    ResourceExhaustedError: OOM when allocating tensor with shape[512,4096] on /job:worker/replica:0/task:0/device:GPU:0 by allocator GPU_0_bfc
    torch.OutOfMemoryError: CUDA out of memory. Tried to allocate 20.00 MiB.
    include/alloc.h:123 NCCL WARN Cuda failure 2 'out of memory'⏎ncclUnhandledCudaError: Call to CUDA function failed.
    Could not create cudnn handle: CUDNN_STATUS_ALLOC_FAILED⏎UnknownError: Failed to get convolution algorithm.
    jaxlib.xla_extension.XlaRuntimeError: RESOURCE_EXHAUSTED: Out of memory while trying to allocate 8589934592 bytes.
    InternalError: Failed copying input tensor from CPU:0 to GPU:0 in order to run _EagerConst: Dst tensor is not initialized.
  harmless: |
    Allocator (GPU_0_bfc) ran out of memory trying to allocate 2.1GiB. The caller indicates that this is not a failure

- cause: gpu-unusable
  means: the node's driver cannot compute on the GPU, whatever the framework
  seen_in: [log]
  says: |
    ^the GPU driver check failed: \S
  remedy: Check the node's driver and device plugin. The job's image is not at fault.
  examples: |
    the GPU driver check failed: cuInit returned CUDA_ERROR_SYSTEM_DRIVER_MISMATCH

- cause: gpu-unusable
  means: the GPU has failed, or the node has lost it
  seen_in: [status, log]
  # The other Xid codes, such as 13, 31 and 43, report a program's own fault or one that was contained.
  says: |
    GPU (has )?fallen off the bus|GPU is lost|Unable to determine the device handle for (GPU|gpu)|GPU requires reset
    \bXid(CriticalError)?\W+(\(?PCI:[\w:.]+\)?\W+|Xid\W+|error\W+)?(48|6[124]|74|79|95|119|120|140)\b
    uncorrectable (ECC|NVLink) error|CUDA_ERROR_(ECC|NVLINK)_UNCORRECTABLE|cudaError(ECC|Nvlink)Uncorrectable
    peer GPU memory over nvlink or a hardware error|HW Exception by GPU.*GPU Hang
  refuted_by: asks for no GPU
  remedy: Cordon the node, and reset or replace its GPU. Running the job again there will not help.
  details:
    'Xid\W+(?:\(?PCI:[\w:.]+\)?\W+)?(\d+)': 'The driver reports Xid \1.'
  remedies:
    over nvlink or: Look for Xid errors in the node's kernel log, and try another node. If there are none, run with CUDA_LAUNCH_BLOCKING=1 to find a bad access.
  examples: |
    Unable to determine the device handle for GPU0000:3B:00.0: Unknown Error
    NVRM: Xid (PCI:0000:3b:00): 79, pid=0, name=<unknown>
    RuntimeError: CUDA error: uncorrectable ECC error encountered
    RuntimeError: CUDA error: Invalid access of peer GPU memory over nvlink or a hardware error
  harmless: |
    NVRM: Xid (PCI:0000:3b:00): 31, pid=4179, name=python, Ch 00000008, MMU Fault

- cause: gpu-unusable
  means: the node's driver is too old for the image's CUDA, or does not match its libraries
  seen_in: [status, log]
  says: |
    CUDA driver version is insufficient|driver on your system is too old|CUDA_ERROR_(UNSUPPORTED_PTX_VERSION|INSUFFICIENT_DRIVER)|compiled with an unsupported toolchain
    Driver/library version mismatch|unsupported display driver / cuda driver combination|forward compatibility was attempted|unsatisfied condition: cuda
  unless: 'UserWarning|failed call to cuInit'
  refuted_by: asks for no GPU
  remedy: Upgrade the node's driver and reboot it, or use an image with an older CUDA.
  details:
    'found version (\d+?)0?(\d)0\)': 'The driver supports CUDA \1.\2.'
    'unsatisfied condition: cuda>=([\d.]*\d)': 'The image needs a driver for CUDA \1.'
  examples: |
    InternalError: cudaGetDevice() failed. Status: CUDA driver version is insufficient for CUDA runtime version
    nvidia-container-cli: requirement error: unsatisfied condition: cuda>=12.6, please update your driver

- cause: gpu-unusable
  means: the framework was not built for this GPU
  seen_in: [log]
  says: |
    no kernel image is available|CUDA_ERROR_(NO_BINARY_FOR_GPU|INVALID_PTX)|device kernel image is invalid|CUDA error: invalid device function
    not compiled with CUDA enabled|Distributed package doesn.t have NCCL built in|module \Wtorch\._C\W has no attribute \W_cuda_
  remedy: Use a build of the framework, and of its extensions, that has CUDA and code for this GPU's compute capability.
  blame: workload
  examples: |
    RuntimeError: CUDA error: no kernel image is available for execution on the device
    AssertionError: Torch not compiled with CUDA enabled

- cause: gpu-unusable
  means: cuDNN or another CUDA library is absent from the image, has the wrong version, or cannot start
  seen_in: [log]
  says: |
    (Import|OS|NotFound)Error: lib(cu(dart|dnn|blas|fft|rand|solver|sparse|pti|tensor)|nccl|nv[jrT])\w*\.so|loading shared libraries: libcu(dart|dnn|blas)
    DNN library (is not found|initialization failed)|Loaded runtime CuDNN library.*but source was compiled with|cuDNN version incompatibility
    Could not create cudnn handle|Failed to get convolution algorithm|libdevice not found|Could not load library libcudnn|Unable to load any of \Wlibcudnn
    (CUDNN|CUBLAS)_STATUS_(NOT_INITIALIZED|(SUBLIBRARY_)?VERSION_MISMATCH)|StreamExecutor without BLAS support|Blas x?GEMM launch failed
    Cannot load symbol cu\w+|No PTX compilation provider is available|Couldn.t (find a suitable version of|invoke) ptxas|Unable to load (cuDNN|cuSPARSE|cuBLAS|cuSOLVER|cuFFT|cuPTI)\W+Is it installed|Outdated cu\w+ installation found
  remedy: Use an image with the CUDA and cuDNN that this framework was built for, and check that no other program fills the GPU.
  details:
    'CuDNN library: ([\d.]*\d).* compiled with: ([\d.]*\d)': 'The image has cuDNN \1, and the framework needs \2.'
    'Cannot load symbol (cudnn|cublas)': 'A part of \1 is missing, or is of another version.'
    '(lib\w+\.so[\d.]*): cannot open': 'The image lacks \1.'
  blame: workload
  remedies:
    PTX compilation|ptxas|libdevice: Put ptxas and libdevice in the image (the package nvidia-cuda-nvcc), or point XLA_FLAGS=--xla_gpu_cuda_data_dir at them.
  cleared_by_training: true
  # After a kernel's assertion, every library's call fails.
  refuted_by: device-side assert triggered|srcIndex < srcSelectDimSize
  examples: |
    ImportError: libcublas.so.9.0: cannot open shared object file: No such file or directory
    Loaded runtime CuDNN library: 8.1.0 but source was compiled with: 8.6.0.
    Could not create cudnn handle: CUDNN_STATUS_INTERNAL_ERROR
    RuntimeError: cuDNN error: CUDNN_STATUS_NOT_INITIALIZED
    Invalid handle. Cannot load symbol cudnnGetProperty
  harmless: |
    Could not load dynamic library 'libnvinfer.so.7'

- cause: gpu-unusable
  means: the node cannot hand a GPU to the container
  seen_in: [status, log]
  says: |
    nvidia-container-cli\W+.*(error|failed)|could not select device driver .*gpu|unresolvable CDI devices
    Failed to initialize NVML|NVIDIA-SMI has failed|could not load NVML library
    Allocate failed due to .*(nvidia|gpu)|no runtime for \W*nvidia\W* is configured
  refuted_by: asks for no GPU
  examples: |
    OCI runtime create failed: nvidia-container-cli: initialization error: nvml error: driver not loaded
    Failed to initialize NVML: Unknown Error
    UnexpectedAdmissionError Allocate failed due to no healthy devices present; cannot allocate unhealthy devices nvidia.com/gpu

- cause: gpu-unusable
  means: the program needs a GPU, and cannot use one
  seen_in: [log]
  says: |
    (Import|OS|NotFound)Error: lib(cuda|nvidia\S*)\.so|loading shared libraries: lib(cuda|nvidia\S*)\.so|Found no NVIDIA driver
    (assigned to|device specification)\W+\S*GPU:\d.*(available devices are|no devices matching)|GPU:\d\S* unknown device
    sees no GPU|fell back to the CPU
    (Error|Exception)\b.*(\bno GPUs?\b|\bGPUs? (device )?(is |was )?(not|un).?(found|available|detected)|no CUDA-capable device|Unable to initialize backend \W(cuda|gpu))
    CUDA runtime implicit initialization.*failed|cudaGetDevice\w*\(\) failed|Unexpected error from cudaGetDeviceCount|CUDA unknown error|CUDA driver initialization failed
    No CUDA GPUs are available|To call \W*multi_gpu_model\W* with|CUDA-capable devices?(\(s\))? (is/)?are busy or unavailable|No supported gpu backend found|GPUs requested but none are available|But your machine only has: \[\]|ProcessGroupNCCL is only supported with GPUs|on a CUDA device but torch\.cuda\.is_available\(\) is False|0 active drivers|no platforms that are instances of gpu|libcuda\.so cannot found
    \b(gpus|physical_devices)\[.*\n(.*\^\n)?.*IndexError
  unless: Warning:|^\W*W\d{4} 
  remedy: Check that the pod asks for nvidia.com/gpu, that CUDA_VISIBLE_DEVICES does not hide it, and that the framework is a build for CUDA.
  remedies:
    busy or unavailable: Another process holds the GPU, which may be in exclusive mode. Give each process its own, or end the other.
  examples: |
    ImportError: libcuda.so.1: cannot open shared object file: No such file or directory
    Cannot assign a device for operation a: was explicitly assigned to /device:GPU:0 but available devices are [ /job:localhost/replica:0/task:0/device:CPU:0 ]
    TensorFlow sees no GPU, only [PhysicalDevice(name='/physical_device:CPU:0', device_type='CPU')]
    SystemError: GPU device not found
    InternalError: cudaGetDeviceCount() failed. Status: unknown error
    RuntimeError: No CUDA GPUs are available
    File "train.py", line 9, in <module>⏎  set_memory_growth(gpus[0], True)⏎IndexError: list index out of range

- cause: gpu-unusable
  means: the framework could not use the GPU, and went on without it
  seen_in: [log]
  hint: true
  says: |
    Cannot dlopen some GPU libraries|Skipping registering GPU devices|Ignoring visible gpu device
    cuInit.*(CUDA_ERROR_(UNKNOWN|SYSTEM|COMPAT|NOT_INIT|INVALID|OUT_OF)|forward compatibility)|kernel version \S+ does not match DSO version
    Could not load (dynamic )?library \W*libcu(dnn|blas|solver|sparse|fft|rand)
    CUDA initialization: (The NVIDIA driver|CUDA (unknown error|driver initialization)|Unexpected error)|capability sm_\d+ is not compatible with
    CUDA-enabled jaxlib is not installed
  refuted_by: &has_no_need_or_has_one asks for no GPU|Created (TensorFlow )?device .*GPU:\d
  remedies:
    jaxlib: Install JAX with its CUDA plugin, as in `jax[cuda12]`.
    dlopen|Could not load: Put the CUDA and cuDNN that this framework was built for in the image, and on LD_LIBRARY_PATH.
    too old: Upgrade the node's driver, or use a build of the framework for an older CUDA.
    is not compatible with: Use a build of the framework that has code for this GPU's compute capability.
  examples: |
    W gpu_device.cc:2251] Cannot dlopen some GPU libraries. Please make sure the missing libraries are installed properly
    E cuda_diagnostics.cc:313] kernel version 535.104.5 does not match DSO version 550.54.15 -- cannot find working devices
    Could not load dynamic library 'libcudnn.so.8'; dlerror: libcudnn.so.8: cannot open shared object file
    UserWarning: CUDA initialization: The NVIDIA driver on your system is too old (found version 11040).
    An NVIDIA GPU may be present on this machine, but a CUDA-enabled jaxlib is not installed. Falling back to cpu.
  harmless: |
    Skipping registering GPU devices...⏎ValueError: Unknown loss function: mes

# Every job on a CPU says these, so they count only where a GPU was asked for.
- cause: gpu-unusable
  means: the pod asked for a GPU, and the framework found none
  seen_in: [log]
  hint: true
  says: |
    failed call to cuInit|no CUDA-capable device|/proc/driver/nvidia/version does not exist|no NVIDIA GPU device is present
    (Could not load dynamic|Couldn.t open CUDA) library \W*libcuda\.so|Found no NVIDIA driver|NVIDIA Driver was not detected|Num GPUs Available\W+0\b
  given: nvidia\.com/gpu\W+[1-9]|--gpus\b
  refuted_by: *has_no_need_or_has_one
  examples: |
    Limits:⏎  nvidia.com/gpu: 1⏎E cuda_driver.cc:271] failed call to cuInit: CUDA_ERROR_NO_DEVICE: no CUDA-capable device is detected
    nvidia.com/gpu: "2"⏎Num GPUs Available:  0
  harmless: |
    I cudart_stub.cc:32] Could not find cuda drivers on your machine, GPU will not be used.
    E cuda_platform.cc:51] failed call to cuInit: INTERNAL: CUDA error: Failed call to cuInit: UNKNOWN ERROR (303)
    Could not load dynamic library 'libcudart.so.11.0'; dlerror: libcudart.so.11.0: cannot open shared object file
    E cuda_dnn.cc:8310] Unable to register cuDNN factory: Attempting to register factory for plugin cuDNN when one has already been registered
    W py_utils.cc:38] TF-TRT Warning: Could not find TensorRT

- cause: shm-too-small
  means: the program died of a bus error, which in a pod is as a rule a full /dev/shm
  seen_in: [log]
  hint: true
  says: \bBus error\b|\bSIGBUS\b|(exitcode|return code)[ :=]*-7\b|non-zero (exit )?status 249\b
  # DeepSpeed's launcher exits with its rank's -7, which is 249.
  unless: PCIe|AER|\[signal SIGBUS
  examples: |
    /bin/sh: line 1:    7 Bus error               (core dumped) python train.py
    Command 'deepspeed train.py' returned non-zero exit status 249.
  harmless: |
    pcieport 0000:00:01.0: PCIe Bus Error: severity=Corrected
