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

- cause: checkpoint-unreadable
  means: a checkpoint or a file of weights is cut short or damaged
  seen_in: [log]
  says: Error\b.*(PytorchStreamReader failed (reading|locating)|Error while deserializing header|invalid load key|pickle data was truncated)|in _?(legacy_)?load\n(.*\n){0,2}.*EOFError
  unless: warning
  given: torch|safetensor|checkpoint
  cleared_by_training: true
  remedy: Use an earlier checkpoint, or fetch the file again and check that it is not a Git LFS pointer. Save under another name, and rename the file once it is whole.
  examples: |
    RuntimeError: PytorchStreamReader failed reading zip archive: failed finding central directory
    safetensors_rust.SafetensorError: Error while deserializing header: MetadataIncompleteBuffer

- cause: loss-not-finite
  means: the framework stopped because the loss or the gradients are no longer finite
  seen_in: [log]
  says: (Error|Exception)\b.*(Current loss scale already at minimum|found NaN in local (grad|forward)|Unexpected result (nan|inf)|NaN loss during training|Loss is NaN|returned nan values in its|total norm of order \S+ for gradients .* is non-finite)
  unless: \braise\b|warning
  remedies:
    loss scale: The gradients overflow in fp16. Use bf16, or a lower learning rate.
  examples: |
    Exception: Current loss scale already at minimum - cannot decrease scale anymore. Exiting run.

- cause: cpu-unsupported
  means: this build of TensorFlow needs instructions that the node's CPU lacks
  seen_in: [log]
  says: compiled to use \S+ instructions, but these aren.t available
  examples: |
    F cpu_feature_guard.cc:38] The TensorFlow library was compiled to use AVX instructions, but these aren't available on your machine.
  harmless: |
    Your CPU supports instructions that this TensorFlow binary was not compiled to use: AVX2 FMA

- cause: api-removed
  means: the program uses a part of TensorFlow that the installed version no longer has
  seen_in: [log]
  says: |
    module \Wtensorflow(_core|_estimator[\w.]*|\._api\.v2)?(\.(compat\.v2|train|nn|summary|logging|data|image|losses|metrics|keras\.backend|python\.[\w.]+))?\W has no attribute
    No module named \W*tensorflow(\.(contrib|examples|estimator|python\.(estimator|keras|training\.tracking))|_estimator)|cannot import name \S+ from \Wtensorflow(\W|\.python|\.compat)
    (is not (compatible|supported)|was removed) (with|when|in) (eager execution|TF\s?2|TensorFlow 2)|Descriptors can ?not be created directly
  # An installation that lacks these is broken, and not new.
  unless: attribute \W(keras|GradientTape|__\w+__|constant|function)\W
  remedy: Port the program, or pin TensorFlow. Most of TensorFlow 1 is in tf.compat.v1; tf.contrib went in 2.0, and tf.estimator in 2.16.
  details:
    "has no attribute '(\\w+)'": 'The program uses \1.'
  examples: |
    AttributeError: module 'tensorflow' has no attribute 'estimator'
    ModuleNotFoundError: No module named 'tensorflow.contrib'
    RuntimeError: tf.placeholder() is not compatible with eager execution.

- cause: api-removed
  means: the program uses something that the installed version of a library does not have
  seen_in: [log]
  says: |
    module \Wnumpy\W has no attribute \W(int|float|bool|object|str|complex|typeDict)\b|was removed in the NumPy|compiled using NumPy 1\.x cannot be run
    No module named \W*(torch\._six|torchvision\.transforms\.functional_tensor|distutils|imp)\b|module \Wcollections\W has no attribute
    unrecognized arguments: --local-rank|cannot import name \S+ from \W(torch|jax|transformers|huggingface_hub|keras|google\.protobuf)\b|module \Wjax[\w.]*\W has no attribute
    cannot import name \S+ from \S+ \(\S*(site|dist)-packages/|No module named \W(transformers|torch|accelerate|trl|peft|datasets|deepspeed|vllm|ray|jax|triton|huggingface_hub|pytorch_lightning|lightning)\.\w|module \W(torch|transformers|triton|accelerate|deepspeed|pyarrow|ml_dtypes)[\w.]*\W has no attribute|Dataset scripts are no longer supported
    (Accelerator\.\w+|(Training|Seq2SeqTraining)Arguments\.__init__|\w*Trainer\.(__init__|compute_loss|training_step|log)|(SFT|DPO|GRPO|PPO|Lora)Config\.__init__|hf_hub_download)\(\) got an unexpected keyword
  unless: warn
  details:
    "cannot import name '(\\w+)' from '(\\w+)": 'The installed \2 has no \1.'
    "(\\w+)(?:\\.\\w+)?\\(\\) got an unexpected keyword argument '(\\w+)'": 'The installed \1 takes no \2.'
  remedy: Port the program, or pin the version that it needs. If a library makes the call, install versions of the two that were released together.
  remedies:
    arguments\W+--local-rank: Accept --local-rank as well as --local_rank, or start it with torchrun and read LOCAL_RANK.
    Dataset scripts: Load a Parquet copy of the data set, or pin `datasets<4`.
  examples: |
    AttributeError: module 'numpy' has no attribute 'object'.
    ModuleNotFoundError: No module named 'torch._six'
    train.py: error: unrecognized arguments: --local-rank=0
    ImportError: cannot import name 'Old' from 'trl' (/opt/venv/lib/python3.12/site-packages/trl/__init__.py)
    TypeError: TrainingArguments.__init__() got an unexpected keyword argument 'evaluation_strategy'

- cause: filesystem-missing
  means: TensorFlow has no file system for that kind of address
  seen_in: [log]
  says: File system scheme \W*\w+\W* not implemented
  unless: \[local\]
  details:
    "scheme '(\\w+)'": 'TensorFlow does not read \1:// by itself; it dropped S3 and HDFS in 2.6.'
  examples: |
    UnimplementedError: File system scheme 's3' not implemented (file: 's3://ml/run')

- cause: module-missing
  means: the image lacks a Python module that the program imports
  seen_in: [log]
  says: '(ModuleNotFoundError|ImportError|python[\d.]*): No module named'
  unless: warning
  details:
    "No module named '?([\\w.]+)": 'The image has no \1.'
  remedies:
    pip-build-env|get_requires_for_build_wheel: Install it first, and then build the package that needs it with `pip install --no-build-isolation`.
  examples: |
    ModuleNotFoundError: No module named 'tensorflow_datasets'

- cause: oom-killed
  means: the program could not get more of the host's memory
  seen_in: [log]
  says: DefaultCPUAllocator\W+(can.t allocate|not enough) memory|OSError\W+Errno 12\W+Cannot allocate memory|unable to mmap \d+ bytes.*Cannot allocate memory|_ArrayMemoryError|ArrowMemoryError|(what\(\)|Error):\s*std::bad_alloc
  remedy: Give the pod more memory, or load less at once, with fewer loader workers and less offloaded to the CPU.
  examples: |
    RuntimeError: [enforce fail at alloc_cpu.cpp:117] err == 0. DefaultCPUAllocator: can't allocate memory: you tried to allocate 9 bytes.

- cause: tf-config-missing
  means: the program reads TF_CONFIG, which a job of one replica does not get
  seen_in: [log]
  says: KeyError\W+TF_CONFIG
  examples: |
    KeyError: 'TF_CONFIG'

- cause: cloud-access-denied
  means: the cloud's storage refuses the pod's identity
  seen_in: [log]
  says: |
    (PermissionDenied|Unauthenticated)(Error)?\W.*HTTP response code 40[13]\b|does not have storage\.\w+\.\w+ (access|permission)
    Permission \Wstorage\.\w+\.\w+\W denied|exceptions\.(Forbidden: 403|DefaultCredentialsError)|AccessDeniedException: 40[13]|googleapi: Error 403: (Access denied|Insufficient Permission)|Anonymous caller does not have|Provided scope\(s\) are not authorized
    \((AccessDenied|InvalidAccessKeyId|SignatureDoesNotMatch|ExpiredToken|403)\) when calling|Unable to locate credentials|AWS Credentials have not been set|AWS Error ACCESS_DENIED|code: (AccessDenied|InvalidAccessKeyId|SignatureDoesNotMatch)
  details:
    '([\w.-]+@[\w.-]+) does not have (storage\.[\w.]*\w)': '\1 needs \2.'
    'Provided scope\(s\) are not authorized': 'The node''s scopes do not allow this. On GKE, set gke.service_account.'
  examples: |
    PermissionDeniedError: Error executing an HTTP request: HTTP response code 403 with body '{}' when reading metadata of gs://ml/run
    google.auth.exceptions.DefaultCredentialsError: Your default credentials were not found.
    botocore.exceptions.ClientError: An error occurred (AccessDenied) when calling the PutObject operation: Access Denied

- cause: storage-unusable
  means: the program's bucket does not exist, or is not at the endpoint that it uses
  seen_in: [log]
  says: |
    \bPermanentRedirect|must be addressed using the specified endpoint|AuthorizationHeaderMalformed|IllegalLocationConstraint|No response body\. Response code: 30[17]
    NoSuchBucket\b|specified bucket (does not exist|is not valid)|Invalid bucket name|Unable to connect to endpoint|Could not connect to the endpoint URL\W+(\S*(localhost|127\.0\.0\.1|minio|\.svc|:9000))|(S3|GCS) path doesn.t (start with|contain)
  examples: |
    An error occurred (AuthorizationHeaderMalformed) when calling the ListObjects operation: the region 'us-east-1' is wrong
    NotFoundError: Error executing an HTTP request: HTTP response code 404 with body 'The specified bucket does not exist.'

- cause: storage-unusable
  means: the program cannot write to its folder
  seen_in: [log]
  says: |
    (Error|Exception|mkdir)\b.*Read-only file system|PermissionError: \[Errno 13\]|\[Errno 13\] Permission denied: |PermissionDeniedError\W.*; Permission denied|mkdir: cannot create directory .*Permission denied
    (OS|IO|ResourceExhausted|Safetensor)Error\W.*(No space left on device|Disk quota exceeded|Stale file handle)|PytorchStreamWriter failed writing file
    OSError: Not enough disk space|OutOfDiskError|enforce fail at inline_container\.cc\S* \. unexpected pos
  unless: warning
  remedy: Mount a volume there that has room and that the pod's user may write (see fsGroup), or write elsewhere. A --claim needs `:rw`, and a fitted job on its own cluster needs --scratch.
  details:
    "(?:denied|file system|device): '([^']+)'": 'The path is \1.'
  remedies:
    Stale file handle: Ranks replace each other's files on a shared volume. Put caches such as TRITON_CACHE_DIR on each pod's own disk, and let one rank write each file.
    No space|quota exceeded|failed writing|enough disk|enforce fail|OutOfDisk: The disk is full. Keep fewer checkpoints, or put them and caches such as HF_HOME and TMPDIR on a larger volume.
    /\.(local|cache|triton|config): The pod's user has no home that it may write. Set HOME, or that cache's own variable, to a writable volume such as an emptyDir.
  examples: |
    OSError: [Errno 30] Read-only file system: '/output'
    tensorflow.python.framework.errors_impl.ResourceExhaustedError: /ckpt/part-0; No space left on device
    OSError: Not enough disk space. Needed: 90.1 GiB

- cause: data-download-failed
  means: the program cannot download its data
  seen_in: [log]
  says: |
    URL fetch failure on|urlopen error|\[Errno socket error\]|urllib\S*\.(HTTPError|ContentTooShortError)|HTTP Error [45]\d\d
    Max retries exceeded with url|Failed to establish a new connection|NameResolutionError|HTTPSConnectionPool.*timed out
    \bDownloadError|NonMatchingChecksumError|Failed to (download|get url)|Error downloading|Couldn.t reach \W*http
    Could not connect to the endpoint URL|couldn.t connect to \W*https://
    (Could not|Couldn.t|unable to) resolve host\b|Error executing an HTTP request.*(libcurl code|when reading)
    requests\.exceptions\.HTTPError: [45]\d\d
    Not a gzipped file \(b.<|retrieval incomplete|IncompleteRead\(\d|(Error|Exception)\b.*(unable to|could not|cannot) download
    Incomplete or corrupted file detected|IOError: \(.http error., [45]\d\d
  # A refusal may be a sidecar that is not up yet. The rest are not data, are retried, or are Google's optional log-in.
  unless: 'Connection refused|Errno 111|\b(helm|charts?)\b|\.svc\b|localhost|127\.0\.0\.1|0\.0\.0\.0|wandb|url: /(api/v1|apis)/|metadata|authentication bearer token|-(worker|ps|chief|master)-\d|url: /(simple/|packages/|token|graphql)|install packages|Retrying \(Retry|\.git/|download openapi|trying next|will be automatically retried|thrown while requesting'
  cleared_by: Successfully downloaded|^Extracting \S+
  cleared_by_training: true
  remedies:
    CERTIFICATE_VERIFY_FAILED: Give the image the certificate of your proxy or server, in SSL_CERT_FILE and REQUESTS_CA_BUNDLE.
    (HTTP Error|HTTPError\W|code\W) 40[134]: The server has no such file, or refuses it. Correct the address or the credentials, or put the data in a volume.
    huggingface\.co: Download the files first into a volume at HF_HOME and set HF_HUB_OFFLINE=1, or let pods reach the Hub or a mirror (HF_ENDPOINT).
  examples: |
    Exception: URL fetch failure on https://data.example.org/mnist.npz: None -- [Errno -2] Name or service not known
    urllib.error.HTTPError: HTTP Error 503: Service Unavailable
    ConnectionError: HTTPSConnectionPool(host='data.example.org', port=443): Max retries exceeded with url: /cifar.tgz
    tensorflow_datasets.core.download.util.DownloadError: Failed to get url https://data.example.org/a.gz. HTTP code: 404.
    botocore.exceptions.EndpointConnectionError: Could not connect to the endpoint URL: "https://s3.example.org/a"
    ConnectionError: HTTPSConnectionPool(host='hub.example.org', port=443): Max retries exceeded with url: /api/models/m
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
  cleared_by: Successfully downloaded|^Extracting \S+
  cleared_by_training: true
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
  refuted_by: has peers|\bssh:|/job:|grpc|c10d|nccl|gloo|rendezvous|\.svc\b|metadata|dial tcp
  cleared_by_training: true
  examples: |
    OSError: [Errno 101] Network is unreachable
  harmless: |
    connecting to j-worker-1.ml.svc⏎socket.gaierror: [Errno -3] Temporary failure in name resolution
    WARNING: Retrying (Retry(total=3)) after connection broken by 'NewConnectionError: Network is unreachable'
