- cause: kubeconfig-missing-in-pod
  means: the program looks for a kubeconfig file, and a pod has none
  seen_in: [log]
  says: |
    Invalid kube-config file|ConfigException\W+.*kube-?config
    No such file or directory\W+\S*\.kube/config|\.kube/config\W+no such file
    invalid configuration: no configuration has been provided
    host=\W*localhost\W*, port=80\): Max retries exceeded with url: /apis?/
  # The file is there, and incomplete.
  unless: Expected (key (user|cluster|context|name)|object with name|\S+ to be a list)
  examples: |
    kubernetes.config.config_exception.ConfigException: Invalid kube-config file. Expected key current-context in kube-config
    FileNotFoundError: [Errno 2] No such file or directory: '/root/.kube/config'
    invalid configuration: no configuration has been provided, try setting KUBERNETES_MASTER environment variable
    MaxRetryError: HTTPConnectionPool(host='localhost', port=80): Max retries exceeded with url: /api/v1/pods
  harmless: |
    ConfigException: Invalid kube-config file. Expected object with name ci in kube-config/contexts list

- cause: keras3-incompatible
  means: the program needs Keras 2, and TensorFlow has come with Keras 3 since 2.16
  seen_in: [log]
  says: |
    Attempt to convert a value \(PerReplica|unsupported type \S+ \S*PerReplica
    (not|no longer|isn.t|not yet) (be )?(supported|available|compatible) (in|with|by) Keras 3|Keras 3 (only supports|does not support)
    version of Keras is Keras 3|pip install tf[-_]keras|No module named \W*tf_keras
    No module named \W*keras\.(src\.)?(engine|utils\.(generic|layer|data)_utils|saving\.legacy|layers\.experimental)
    keras\._tf_keras\S* has no attribute|cannot import name \S+ from \W*keras\._tf_keras
    A KerasTensor cannot be used as input to a TensorFlow function|When using .save_weights_only=True.*must end in|filepath provided must end in .\.keras
    TF_USE_LEGACY_KERAS set to True|(Error|Exception)\b.*(<(class \W)?tf_keras\.src|(removed|deprecated) in Keras 3)
    has never been called and thus has no defined|Only instances of \W*keras\.Layer\W* can be added|Invalid filepath extension for saving
    Argument\(s\) not recognized: \W+(lr|decay)\b|Unrecognized keyword arguments passed to \w+: \{|Could not interpret optimizer identifier: <keras\.src
    \WVariable\W object has no attribute \W(_distribute_strategy|read_value)|module \Wkeras\.(src|api)[\w.]*\W has no attribute
    TensorFlowTrainer\.\w+\(\) got an unexpected keyword|ModelCheckpoint\S* got an unexpected keyword argument \W(period|save_format|options)|filename must end in .\.weights\.h5
    cannot import name \WImageDataGenerator\W from \Wkeras\.preprocessing\.image|\W(Adam|SGD|RMSprop)\W object has no attribute \Wlr\b|object has no attribute \W(fit|predict|evaluate)_generator
  # Keras 3 needs Python 3.9.
  refuted_by: /python(2\.7|3\.[5-8])/(site|dist)-packages/(tensorflow|keras)
  examples: |
    ValueError: Attempt to convert a value (PerReplica:{⏎  0: <tf.Tensor: shape=(32, 28, 28)>
    ImportError: `keras.optimizers.legacy` is not supported in Keras 3.
    ValueError: Your currently installed version of Keras is Keras 3, but this is not yet supported in Transformers.
    ModuleNotFoundError: No module named 'keras.src.engine'
    AttributeError: module 'keras._tf_keras.keras.layers' has no attribute 'experimental'
    ValueError: A KerasTensor cannot be used as input to a TensorFlow function.
    WARNING:tensorflow:Your environment has TF_USE_LEGACY_KERAS set to True, but you do not have the package
    AttributeError: The layer encoder has never been called and thus has no defined input.
    ValueError: Argument(s) not recognized: {'lr': 0.001}
    AttributeError: 'Variable' object has no attribute '_distribute_strategy'
    TypeError: TensorFlowTrainer.fit() got an unexpected keyword argument 'use_multiprocessing'
    AttributeError: 'SGD' object has no attribute 'lr'
  harmless: |
    File "/usr/lib/python3.7/site-packages/tensorflow/python/framework/constant_op.py"⏎ValueError: Attempt to convert a value (PerReplica:{

- cause: keras3-incompatible
  means: Keras 3's fit cannot run under a strategy with several workers
  seen_in: [log]
  says: Invalid reduction dimension .*with 0 dimension|Invalid .axis. argument.*rank|PerReplica\W+ object
  given: keras/src/backend/tensorflow/trainer|_multi_worker|reduce_per_replica
  examples: |
    File "keras/src/backend/tensorflow/trainer.py", in reduce_per_replica⏎InvalidArgumentError: Invalid reduction dimension (0 for input with 0 dimension(s)

- cause: grpc-port-in-use
  means: the replica's port is taken, as a rule by a second server in the same program
  seen_in: [log]
  says: |
    Address already in use|EADDRINUSE
    Could not start gRPC server|Failed to (add port to server|bind to address)|No address added out of total
  # The other reasons for which gRPC cannot listen.
  refuted_by: Cannot assign requested address|bind.*Permission denied|Name or service not known.*getaddrinfo|prometheus_client/|http/server\.py
  # Other servers' ports.
  unless: tensorboard|jupyter|port-forward|docker|listen tcp|Unable to listen on port
  examples: |
    E0302 chttp2_server.cc:1053] UNKNOWN:No address added out of total 1 resolved for '[::]:2222' {os_error:"Address already in use", errno:98}
    tensorflow.python.framework.errors_impl.UnknownError: Could not start gRPC server
  harmless: |
    {"os_error":"Cannot assign requested address","syscall":"bind"}⏎UnknownError: Could not start gRPC server
    Error starting userland proxy: listen tcp4 0.0.0.0:80: bind: address already in use
    File "prometheus_client/exposition.py", in start_wsgi_server⏎OSError: [Errno 98] Address already in use

- cause: checkpoint-dir-not-shared
  means: one replica cannot find the part of a checkpoint that another wrote
  seen_in: [log]
  says: |
    (Not.?Found|No such file).*_temp\w*/part-\d+-of-0*([2-9]|[1-9]\d+)\b
    _temp\w*/part-\d+-of-0*([2-9]|[1-9]\d+)\b.*(No such file|did not exist|not found)
    (Not.?Found|No such file).*MergeV2Checkpoints
  examples: |
    NotFoundError: /tmp/model/ckpt-1_temp/part-00001-of-00003.index; No such file or directory
    OP_REQUIRES failed: /out/variables_temp/part-00000-of-00002.data-00000-of-00001.tempstate81; No such file or directory
    NotFoundError: {{function_node __wrapped__MergeV2Checkpoints_device_/job:chief/replica:0/task:0/device:CPU:0}} /tmp/m

- cause: checkpoint-dir-not-shared
  means: a replica cannot find a checkpoint, or its folder, that another has
  seen_in: [log]
  says: |
    Unsuccessful TensorSliceReader constructor|Failed to find any matching files for|Couldn.t match files for checkpoint
    (Not.?Found|No such file).*(_temp\w*/part-\d+|ckpt-\d+_temp)|_temp\w*/part-\d+.*No such file
  given: /job:(ps|worker|chief|master)|\bworker.?\d|\bps.?\d|evaluator|start an evaluation|has peers
  examples: |
    NotFoundError: Unsuccessful TensorSliceReader constructor: Failed to find any matching files for /tmp/m/model.ckpt-40⏎[[Node: save/RestoreV2, _device="/job:ps/replica:0/task:0/cpu:0"]]
    NotFoundError: /tmp/m/ckpt_temp/part-00000-of-00001.data; No such file or directory⏎from remote target /job:ps/replica:0/task:0
    NotFoundError: /tmp/m/model.ckpt-0_temp_9f; No such file or directory⏎[[Node: save/SaveV2, _device="/job:ps/replica:0/task:0"]]
  harmless: |
    NotFoundError: Unsuccessful TensorSliceReader constructor: Failed to find any matching files for ./bert/modle.ckpt

- cause: gpu-out-of-memory
  means: the model or its batch does not fit in the GPU's memory
  seen_in: [log]
  says: OOM when allocating tensor.*GPU|CUDA out of memory|(Error|Exception)\b.*(GPU|cuda).*out of memory
  examples: |
    ResourceExhaustedError: OOM when allocating tensor with shape[512,4096] on /job:worker/replica:0/task:0/device:GPU:0 by allocator GPU_0_bfc

- cause: gpu-unusable
  means: the program needs a GPU, and cannot use one
  seen_in: [log]
  says: |
    CUDA driver version is insufficient|no kernel image is available|CUDA_ERROR_(NO_BINARY_FOR_GPU|UNSUPPORTED_PTX_VERSION|INVALID_PTX)
    (Import|OS|NotFound)Error: lib(cu(d|blas|fft|rand|solver|sparse|pti|tensor)|nv)\w*\.so|loading shared libraries: libcu(da|dnn|blas)|Found no NVIDIA driver|DNN library (is not found|initialization failed)
    Loaded runtime CuDNN library.*but source was compiled with|Could not create cudnn handle|Failed to get convolution algorithm|libdevice not found
    (assigned to|device specification)\W+\S*GPU:\d.*(available devices are|no devices matching)|GPU:\d\S* unknown device
    sees no GPU|fell back to the CPU
    (Error|Exception)\b.*(\bno GPUs?\b|GPUs? (device )?(is |was )?(not|un).?(found|available|detected))
    device kernel image is invalid|CUDA runtime implicit initialization.*failed|cudaGetDevice\w*\(\) failed|CUDA unknown error|(CUDNN|CUBLAS)_STATUS_NOT_INITIALIZED
    No CUDA GPUs are available|StreamExecutor without BLAS support|CUDA_ERROR_ECC_UNCORRECTABLE|To call \W*multi_gpu_model\W* with
  examples: |
    InternalError: cudaGetDevice() failed. Status: CUDA driver version is insufficient for CUDA runtime version
    ImportError: libcublas.so.9.0: cannot open shared object file: No such file or directory
    Loaded runtime CuDNN library: 8.1.0 but source was compiled with: 8.6.0.
    Cannot assign a device for operation a: was explicitly assigned to /device:GPU:0 but available devices are [ /job:localhost/replica:0/task:0/device:CPU:0 ]
    TensorFlow sees no GPU, only [PhysicalDevice(name='/physical_device:CPU:0', device_type='CPU')]
    SystemError: GPU device not found
    InternalError: cudaGetDeviceCount() failed. Status: unknown error
    RuntimeError: No CUDA GPUs are available
  harmless: |
    ImportError: libcurl.so.4: cannot open shared object file: No such file or directory

- cause: cpu-unsupported
  means: this build of TensorFlow needs instructions that the node's CPU lacks
  seen_in: [log]
  says: compiled to use \S+ instructions, but these aren.t available
  examples: |
    F cpu_feature_guard.cc:38] The TensorFlow library was compiled to use AVX instructions, but these aren't available on your machine.
  harmless: |
    Your CPU supports instructions that this TensorFlow binary was not compiled to use: AVX2 FMA

- cause: module-missing
  means: the image lacks a Python module that the program imports
  seen_in: [log]
  says: '(ModuleNotFoundError|ImportError|python[\d.]*): No module named'
  unless: warning
  examples: |
    ModuleNotFoundError: No module named 'tensorflow_datasets'

- cause: tf-config-missing
  means: the program reads TF_CONFIG, which a job of one replica does not get
  seen_in: [log]
  says: KeyError\W+TF_CONFIG
  examples: |
    KeyError: 'TF_CONFIG'

- cause: cloud-access-denied
  means: Cloud Storage refuses the pod's identity
  seen_in: [log]
  says: PermissionDeniedError.*HTTP response code 40[13]\b.*\bgs://
  examples: |
    PermissionDeniedError: Error executing an HTTP request: HTTP response code 403 with body '{}' when reading metadata of gs://ml/run

- cause: data-download-failed
  means: the program cannot download its data
  seen_in: [log]
  says: |
    URL fetch failure on|urlopen error|\[Errno socket error\]|urllib\S*\.(HTTPError|ContentTooShortError)|HTTP Error [45]\d\d
    Max retries exceeded with url|Failed to establish a new connection|NameResolutionError|HTTPSConnectionPool.*timed out
    \bDownloadError|NonMatchingChecksumError|Failed to (download|get url)|Error downloading|Couldn.t reach \W*http
    Could not connect to the endpoint URL|couldn.t connect to \W*https://
    (Could not|Couldn.t|unable to) resolve host|Error executing an HTTP request.*(libcurl code|when reading)
    requests\.exceptions\.HTTPError: [45]\d\d
    Not a gzipped file \(b.<|retrieval incomplete|IncompleteRead\(\d|(Error|Exception)\b.*(unable to|could not|cannot) download
    Incomplete or corrupted file detected|IOError: \(.http error., [45]\d\d
  # A refusal may be a sidecar that is not up yet. The rest are not data, are retried, or are Google's optional log-in.
  unless: 'Connection refused|Errno 111|\b(helm|charts?)\b|\.svc\b|localhost|127\.0\.0\.1|url: /apis?/|metadata|authentication bearer token|-(worker|ps|chief|master)-\d|url: /(simple/|packages/|token|graphql)|install packages|Retrying \(Retry|\.git/|download openapi|trying next'
  cleared_by: ^Epoch \d|\bloss\W+\d|Successfully downloaded|^Extracting \S+
  examples: |
    Exception: URL fetch failure on https://data.example.org/mnist.npz: None -- [Errno -2] Name or service not known
    urllib.error.HTTPError: HTTP Error 503: Service Unavailable
    ConnectionError: HTTPSConnectionPool(host='data.example.org', port=443): Max retries exceeded with url: /cifar.tgz
    tensorflow_datasets.core.download.util.DownloadError: Failed to get url https://data.example.org/a.gz. HTTP code: 404.
    botocore.exceptions.EndpointConnectionError: Could not connect to the endpoint URL: "https://s3.example.org/a"
    curl: (6) Could not resolve host: data.example.org
    requests.exceptions.HTTPError: 403 Client Error: Forbidden for url: https://data.example.org/a.gz
    gzip.BadGzipFile: Not a gzipped file (b'<!')
    ValueError: Incomplete or corrupted file detected. The sha256 file hash does not match the provided value
  harmless: |
    All attempts to get a Google authentication bearer token failed, returning an empty token. Error executing an HTTP request: libcurl code 6, Couldn't resolve host 'metadata'
    urllib.error.URLError: <urlopen error timed out>, trying again⏎Epoch 1/5
    HTTPSConnectionPool(host='10.96.0.1', port=443): Max retries exceeded with url: /api/v1/pods
    ERROR: Could not install packages due to an OSError: Max retries exceeded with url: /packages/a.whl
    fatal: unable to access 'https://git.example.org/a.git/': Could not resolve host: git.example.org
    error validating data: failed to download openapi: unknown
    HTTP Error 403: Forbidden⏎Downloading https://mirror.example.org/a.gz⏎Extracting data/a.gz

- cause: data-download-failed
  means: the network failed while the program was downloading
  seen_in: [log]
  hint: true
  says: \b(ConnectionResetError|RemoteDisconnected|TimeoutError|socket\.(timeout|gaierror|error)|(SSL|HTTP|URL)Error)(:| Traceback)
  unless: Connection refused|Errno 111
  given: \bin (get_file|maybe_download|urlretrieve\w*|read_data_sets|download\w*)\s*$|^\W*Downloading (data from )?https?://.*\n(\W*\n)?.*Traceback
  cleared_by: ^Epoch \d|\bloss\W+\d|Successfully downloaded|^Extracting \S+
  examples: |
    File "keras/utils/data_utils.py", line 296, in get_file⏎ConnectionResetError: [Errno 104] Connection reset by peer
  harmless: |
    File "train.py", line 40, in report⏎socket.timeout: timed out

- cause: data-download-failed
  means: the program cannot reach the network beyond the cluster
  seen_in: [log]
  hint: true
  says: Error.*(Network is unreachable|Temporary failure in name resolution)
  unless: Retrying \(Retry
  # With peers about, the name or address may be one of theirs.
  refuted_by: has peers|/job:|grpc|c10d|nccl|gloo|rendezvous|\.svc\b|metadata|dial tcp
  cleared_by: ^Epoch \d|\bloss\W+\d
  examples: |
    OSError: [Errno 101] Network is unreachable
  harmless: |
    connecting to j-worker-1.ml.svc⏎socket.gaierror: [Errno -3] Temporary failure in name resolution
    WARNING: Retrying (Retry(total=3)) after connection broken by 'NewConnectionError: Network is unreachable'

- cause: waiting-for-chief
  means: workers wait for a chief to initialise the model, and none does
  seen_in: [log]
  hint: true
  says: |
    Waiting for model to be ready|Session was not ready after waiting|Variables not initialized: 
    Waiting for (the )?(chief|session to be initialized)
  cleared_by: Done running local_init_op|Session initialization complete|^Epoch \d|\bloss\W+\d|training step \d|Training begins|global_step/sec
  examples: |
    INFO:tensorflow:Waiting for model to be ready.  Ready_for_local_init_op:  None, ready: Variables not initialized: w, b
    Worker 1: Waiting for session to be initialized...
  harmless: |
    INFO:tensorflow:Waiting for model to be ready.⏎INFO:tensorflow:Done running local_init_op.
    INFO:tensorflow:Waiting for model to be ready.⏎INFO:tensorflow:global_step/sec: 41.2

- cause: peer-unreachable
  means: a replica cannot reach another
  seen_in: [log]
  hint: true
  says: |
    still waiting for response from worker
    failed to connect to all addresses|Failed to pick subchannel|DNS resolution failed|Name resolution failure|errors resolving \S+:\d+
    Unavailable(Error)?\W+.*(OS Error|Connect Failed|Socket closed|Connection (reset|refused|timed out)|keepalive watchdog|Transport closed|Endpoint read failed|Trying to connect|Stream removed)
    (Barrier timed out|Timed out waiting for (all )?(tasks|workers|peers))|(stopped sending heartbeats|heartbeat timeout)
    Cluster check alive failed|collective peer .*(timed out|failed)|Collective ops is aborted by.*(unavailable|deadline|health)
    (DEADLINE_EXCEEDED|DeadlineExceeded|Deadline Exceeded).*(RegisterTask|Coordination|/job:)|Unable to connect to .*coordination service
    coordination service.*(unavailable|leader|DEADLINE_EXCEEDED)|leader task was preempted
    client socket has (failed to connect|timed out)|connectFullMesh failed|Connect to \S+ failed : (Connection|No route)
    Failed to connect to (remote host|channel|\W*ipv[46]:)|grpc_status\W+14\b|Master init: Unavailable|could not resolve \S+\.svc
    WaitForAllTasks.*(grpc_status\W+4\b|deadline)|Waiting for \d+/\d+ tasks to connect|An error was raised.*preemption in a connected worker
    (lookup|resolve|getaddrinfo|nslookup).*-(worker|ps|chief|master)-\d.*(no such host|not known|NXDOMAIN|fail)
    task:\d+ (seems down|failed with UnavailableError)|(can.t resolve|server can.t find|service not known:) \W*[\w-]+-(worker|ps|chief|master)-\d
  # A program's own error, here or in a peer's log, comes before the loss of that peer.
  refuted_by: (?-i:^\W*(\S+ )?(Value|Type|Key|Index|Name|Attribute|Assertion|ZeroDivision|FileNotFound)Error):|(storage|www|oauth2|container|compute)\.googleapis\.com
  cleared_by: Start master session|Done running local_init_op|Cluster is ready|All tasks have connected|global_step/sec|^Epoch \d|\bloss\W+\d
  examples: |
    I master.cc:267] CreateSession still waiting for response from worker: /job:worker/replica:0/task:3
    UnavailableError: failed to connect to all addresses⏎Additional GRPC error information from remote target /job:ps/replica:0/task:0
    tensorflow.python.framework.errors_impl.UnavailableError: OS Error
    DEADLINE_EXCEEDED: Barrier timed out. Id: WaitForAllTasks. Timed out task names: /job:worker/replica:0/task:1
    Cluster check alive failed, /job:worker/replica:0/task:1 is down, aborting collectives
    DeadlineExceededError: Deadline Exceeded, while calling /tensorflow.CoordinationService/RegisterTask
    Polled an error from coordination service: UNAVAILABLE [type.googleapis.com/tensorflow.CoordinationServiceError='']
    [c10d] The client socket has failed to connect to [j-master-0]:23456
    E tcp_client_posix.c:173] failed to connect to 'ipv4:10.8.1.4:2222': socket error: connection refused
    I coordination_service.cc:524] Waiting for 1/3 tasks to connect.
    getaddrinfo(j-chief-0.ml.svc) failed: Name or service not known
    WARNING:tensorflow:/job:worker/replica:0/task:2 seems down, retrying 2/3
    nslookup: can't resolve 'j-chief-0'
    Coordination service agent in error status: DEADLINE_EXCEEDED
  harmless: |
    CreateSession still waiting for response from worker: /job:ps/replica:0/task:0⏎Start master session 5c1e with config:
    ValueError: Shapes (32, 1) and (32, 10) are incompatible⏎UnavailableError: Socket closed

- cause: gpu-unusable
  means: TensorFlow could not use the GPU, and went on without it
  seen_in: [log]
  hint: true
  says: |
    Cannot dlopen some GPU libraries|Skipping registering GPU devices|Ignoring visible gpu device
    cuInit.*(CUDA_ERROR_(UNKNOWN|SYSTEM|COMPAT|NOT_INIT|INVALID|OUT_OF)|forward compatibility)|kernel version \S+ does not match DSO version
    Could not load (dynamic )?library \W*libcu(dnn|blas|solver|sparse|fft|rand)
  refuted_by: &has_no_need_or_has_one asks for no GPU|Created (TensorFlow )?device .*GPU:\d
  examples: |
    W gpu_device.cc:2251] Cannot dlopen some GPU libraries. Please make sure the missing libraries are installed properly
    E cuda_diagnostics.cc:313] kernel version 535.104.5 does not match DSO version 550.54.15 -- cannot find working devices
    Could not load dynamic library 'libcudnn.so.8'; dlerror: libcudnn.so.8: cannot open shared object file
  harmless: |
    Skipping registering GPU devices...⏎ValueError: Unknown loss function: mes

# Every job on a CPU says these, so they count only where a GPU was asked for.
- cause: gpu-unusable
  means: the pod asked for a GPU, and TensorFlow found none
  seen_in: [log]
  hint: true
  says: |
    failed call to cuInit|no CUDA-capable device|/proc/driver/nvidia/version does not exist|no NVIDIA GPU device is present
    (Could not load dynamic|Couldn.t open CUDA) library \W*libcuda\.so|Num GPUs Available\W+0\b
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
