- cause: library-mismatch
  means: a compiled library was built for another version of PyTorch, CUDA or the system
  seen_in: [log]
  says: |
    \.so[\d.]*: undefined symbol|(Import|OS|Runtime|Attribute|NotFound)Error\b.*undefined symbol|symbol lookup error|symbol \S+ version \S+ not defined in file
    version \W(GLIBC|GLIBCXX|CXXABI)_[\d.]+\W not found
    operator torchvision::nms does not exist|Couldn.t load custom C\+\+ ops|were compiled with different CUDA (major )?versions|PyTorch version mismatch|Could not load libtorchcodec|\W_OpNamespace\W \W_\w*C\W object has no attribute
    numpy\.dtype size changed|numpy\.(core|_core)\.(multiarray|umath) failed to import|RuntimeError: Numpy is not available|size changed, may indicate binary incompatibility
    CUDA Setup failed despite|Error\b.*(CPU-only version of bitsandbytes|libbitsandbytes\S*\.so|Configured CUDA binary not found)|xFormers wasn.t buil[dt] with CUDA support
  # Libraries say these of optional parts, and go on.
  unless: warn|NCCL INFO|Failed to load image Python|\bignored\b|Skipping import
  cleared_by_training: true
  details:
    '([\w.+-]+\.so[\d.]*): undefined symbol': 'It is \1 that does not fit.'
  remedies:
    (GLIBC|GLIBCXX|CXXABI)_[\d.]+\W not found: Use a newer base image or libstdc++, or build that package from source in this image.
    lib(cu|nccl|nv)\w*\.so\S* (undefined )?symbol|undefined symbol\W+(nccl|cu[a-z]*[A-Z]|__nvJit): Another CUDA, cuDNN or NCCL is loaded than the one that the framework came with. Take it out of LD_LIBRARY_PATH, or reinstall the framework with its own nvidia-* packages.
    flash_attn\w*\.\S*so: Install the flash-attn wheel for this exact PyTorch, CUDA and C++ ABI, or rebuild it with `pip install --no-build-isolation --no-cache-dir flash-attn`.
    torchvision::|custom C\+\+ ops|different CUDA|libtorchcodec|libtorchaudio: Install torch, torchvision, torchaudio and torchcodec together, in releases and CUDA builds that match. torchcodec needs FFmpeg too.
    numpy\.(dtype|_?core)|Numpy is not: Pin `numpy<2`, or upgrade the packages that were built for NumPy 1.
    CUDA Setup failed|(lib|of )bitsandbytes: Upgrade bitsandbytes to a build for this CUDA, and check with `python -m bitsandbytes` that it finds the GPU and CUDA's libraries.
  examples: |
    ImportError: /opt/venv/flash_attn_2_cuda.cpython-311-x86_64-linux-gnu.so: undefined symbol: _ZN3c105ErrorC2E
    ImportError: /lib/x86_64-linux-gnu/libc.so.6: version `GLIBC_2.32' not found
    RuntimeError: operator torchvision::nms does not exist
    ValueError: numpy.dtype size changed, may indicate binary incompatibility. Expected 96 from C header, got 88
    RuntimeError:⏎  CUDA Setup failed despite GPU being available.
  harmless: |
    UserWarning: Failed to load image Python extension: image.so: undefined symbol: _ZN3c104cuda
    NCCL INFO NET/Plugin: libnccl-net.so: undefined symbol: ncclNetPlugin_v8

- cause: library-mismatch
  means: a package needs another version of a package than the image has
  seen_in: [log]
  says: |
    is required for a normal functioning of this module, but found|(Import|Value|Runtime|Assertion)Error\b.*(requires (the latest|a newer|at least) version|Found an incompatible version of|version must be >=|\bPlease (upgrade|update) (your )?\W?(to|torch|accelerate|transformers|deepspeed|peft|bitsandbytes|vllm|ray)\b)
    jaxlib (is )?version \S+ (but this version of jax requires|is newer than and incompatible)|PJRT API version.*(mismatch|does not match)|Mismatched PJRT plugin|Version mismatch: The cluster was started with|we now require users to upgrade torch|Detected (incompatible|mismatched) Protobuf Gencode
    but Transformers does not recognize this architecture|Tokenizer class \S+ does not exist or is not currently imported|did not match any variant of untagged enum|.rope_scaling. must be a dictionary with|Model architectures \S+ are not supported for now
  unless: warning
  remedy: Install the versions that the message asks for, in the image of every pod, and pin them.
  remedies:
    recognize this arch|Tokenizer class|untagged enum|rope_scaling|Model architectures: The model is newer than the library that loads it. Upgrade transformers and tokenizers, and vLLM if it is used.
    cluster was started with: Use the same versions of Ray and Python in the head, the workers and the client.
    jaxlib (is )?version|PJRT: Install jax, jaxlib and their CUDA plugin or libtpu together, from one release.
  examples: |
    ImportError: tokenizers>=0.21,<0.22 is required for a normal functioning of this module, but found tokenizers==0.19.1.
    RuntimeError: jaxlib is version 0.4.1, but this version of jax requires version >= 0.4.27.
    ValueError: The checkpoint you are trying to load has model type `new` but Transformers does not recognize this architecture.

- cause: extension-build-failed
  means: a kernel or an extension is compiled when the program starts, and the image cannot build it
  seen_in: [log]
  says: |
    Error building extension|Ninja is required to load C\+\+ extensions|Unable to JIT load the \S+ op|ninja: build stopped|Ninja build failed|torch_extensions/\S+\.so: cannot open
    CUDA_HOME (does not exist|environment variable is not set)|MissingCUDAException|CUDAMismatchException|does not match the version torch was compiled with|detected CUDA version \S+ mismatches the version|Cuda extensions are being compiled with a version of Cuda|No such file or directory: \S*nvcc\b|Could not find nvcc|nvcc fatal
    Failed to find C(\+\+)? compiler|InvalidCxxCompiler|No working C\+\+ compiler|fatal error: \w+\.h: No such file|CalledProcessError: Command \W+\S*(gcc|/cc|c\+\+|g\+\+|ninja)\W
    object has no attribute \Wds_opt_adam|Failed building wheel for (flash|apex|deepspeed|xformers|transformer.engine|mpi4py|horovod)
  # DeepSpeed compiles a test.c to see what is installed.
  unless: warning|Exception ignored|\btest\.c:\d
  cleared_by_training: true
  details:
    "building extension '(\\w+)'|JIT load the (\\w+) op": 'The extension is \1\2.'
    'fatal error: (\w+\.h)': 'The image lacks \1.'
  remedies:
    Python\.h|find C\S* compiler|C\+\+ compiler|Command \W+\S*(gcc|/cc)\W: Install gcc, g++ and python3-dev in the image, and check that the linker finds libcuda.so. Triton and torch.compile need them.
    Ninja is required: Install ninja in the image, on the PATH of every rank.
    async_io|libaio: Install libaio-dev in the image.
    CUDAMismatch|does not match the version|mismatches the version|being compiled with a version|Unsupported gpu arch: Use a CUDA toolkit of the version that PyTorch was built for (torch.version.cuda) and that knows this GPU, and point CUDA_HOME at it.
  examples: |
    RuntimeError: Error building extension 'fused_adam'
    deepspeed.ops.op_builder.builder.MissingCUDAException: CUDA_HOME does not exist, unable to compile CUDA op(s)
    RuntimeError: Failed to find C compiler. Please specify via CC environment variable.
    AttributeError: 'DeepSpeedCPUAdam' object has no attribute 'ds_opt_adam'
  harmless: |
    [WARNING]  async_io requires the dev libaio .so object and headers but these were not found.⏎ld: cannot find -lcufile: No such file or directory

- cause: module-missing
  means: the image lacks a compiled part of a package
  seen_in: [log]
  says: Error\W+No module named \W(amp_C|apex_C|fused_\w+_cuda|scaled_\w+_cuda|flash_attn_(2_)?cuda|vllm\._C|transformer_engine_(extensions|torch))\b|but the custom CUDA extension \S+ module is not found
  unless: warn
  cleared_by_training: true
  remedy: Build that package (apex, flash-attn, Transformer Engine or vLLM) with its C++ and CUDA extensions, against the installed PyTorch.
  examples: |
    ModuleNotFoundError: No module named 'fused_layer_norm_cuda'

- cause: module-missing
  means: the image lacks a package that a library needs for this feature
  seen_in: [log]
  says: |
    requires the \S+ library but it was not found|PackageNotFoundError: |doesn.t seem to be installed|seems to be not installed|requires the following packages that were not found|make sure you have .?(sentencepiece|tiktoken).? installed
    (Import|ModuleNotFound)Error: .*(pip3? install|(is|are) not (installed|available)|(Please|need to) install|requires? `)
  unless: warning|keras
  remedy: Install the package that the message names in the image, in the version that it asks for.
  examples: |
    importlib.metadata.PackageNotFoundError: No package metadata was found for bitsandbytes
    ImportError: Using the `Trainer` with `PyTorch` requires `accelerate>=1.1.0`: Please run `pip install transformers[torch]`

- cause: module-missing
  means: the image lacks a shared library that the program loads
  seen_in: [log]
  says: '((Import|OS)Error|error while loading shared libraries): lib[\w.+-]+: cannot open shared object'
  unless: warn
  cleared_by_training: true
  remedy: Install the system package that has it in the image, or add its folder to LD_LIBRARY_PATH.
  remedies:
    lib(torch|c10): Import torch first, and reinstall the extension in a build for the installed PyTorch.
    libGL\.|libgthread: Install libgl1 and libglib2.0-0 in the image, or use opencv-python-headless.
  details:
    '(lib[\w.+-]+): cannot open': 'The image lacks \1.'
  examples: |
    ImportError: libcurl.so.4: cannot open shared object file: No such file or directory
