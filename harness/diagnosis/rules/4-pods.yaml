- cause: oom-killed
  means: a container was killed for using too much memory
  seen_in: [status]
  says: |
    \bOOM.?Kill(ed|ing)\b
    (cgroup )?out of memory: Kill(ed)? process|invoked oom-killer|oom-kill(:constraint| event)|ran out.of.memory and exited|System OOM encountered
  unless: OOMKilled\W+false
  examples: |
    Last State:  Terminated⏎  Reason:  OOMKilled⏎  Exit Code:  137
    Memory cgroup out of memory: Killed process 4121 (python) total-vm:9120332kB
  harmless: |
    "OOMKilled": false,
    State: Terminated⏎  Reason: Error⏎  Exit Code: 137

- cause: oom-killed
  means: Ray killed a worker because its node was running out of memory
  seen_in: [log]
  says: killed due to (the node running low on memory|memory pressure)|RayOutOfMemoryError|ray\.exceptions\.OutOfMemoryError
  unless: \b0 Workers \(tasks
  remedy: Give Ray's pods more memory, or run fewer tasks and actors on each, with less offloaded to the CPU.
  examples: |
    ray.exceptions.OutOfMemoryError: Task was killed due to the node running low on memory.
    (raylet) node_manager.cc:3007: 1 Workers (tasks / actors) killed due to memory pressure (OOM), 0 Workers crashed

- cause: volume-full
  means: a pod wrote more than a volume, its limit of ephemeral storage or its node's disk holds
  seen_in: [status]
  says: |
    The pod has filled a volume
    ephemeral (local )?storage (usage exceeds|limit)|Usage of EmptyDir volume \S+ exceeds
  remedies:
    ephemeral: Write checkpoints and caches to a mounted volume, or raise the limit on ephemeral-storage.
  examples: |
    Evicted: The pod has filled a volume: the claim "data" holds 40Mi, and its size is 10Mi.
    Evicted: Usage of EmptyDir volume "scratch" exceeds the limit "10Mi".
    Pod ephemeral local storage usage exceeds the total limit of containers 1Gi.

- cause: evicted-or-preempted
  means: a pod was evicted or preempted, or lost its node
  seen_in: [status]
  says: |
    (?-i:\b(Evicted|Preempted|Preempting)\b)
    node was low on resource|(Pod was rejected: )?The node had condition: \W?\w+Pressure
    PreemptionBy(Kube)?Scheduler|TerminationByKubelet|EvictionByEvictionAPI|DeletionBy(TaintManager|PodGC)|TaintManagerEviction
    in response to (imminent )?node shutdown|node is (in progress of )?shutting|\d/\d (Shutdown|Terminated) \d|\bNode(Shutdown|Lost)\b|which was running pod \S+ is unresponsive
    compute\.instances\.preempted|instance was preempted|spot (instance )?interruption|deleting pod for node scale down
    \bMPIJobEvicted\b|\d/\d+ workers are evicted
    pod (was|is|has been) (evicted|preempted)|evicting pod |preempted (by|in order to|to accommodate)
    was using \S+ (which exceeds its request|request is \S+ has larger consumption)|Marking for deletion Pod
    Exceeded the PodsReady timeout
  unless: PreemptionMode|Cancelling deletion|error when evicting|Cannot evict
  details:
    'Container (\S+) was using (\w+), (?:which exceeds its request of|request is) (\w+)': '\1 was using \2, and requests \3.'
  remedies:
    ephemeral-storage|DiskPressure: The node's disk is full. Write checkpoints and caches to a volume, request ephemeral-storage, or use nodes with larger disks.
    resource\W+memory|MemoryPressure: Request as much memory as a replica really uses, or make it use less.
    PodsReady timeout: Its pods were not all ready in time. Find what holds them, or raise Kueue's waitForPodsReady.timeout.
    shutdown|shutting|spot|instances?.(was )?preempted|scale down|unresponsive|Taint: Its node went away. Let the job restart from a checkpoint, or use nodes that are neither preemptible nor scaled down.
    preempt: Give the job a higher priority or quota of its own, and let it restart from a checkpoint.
  examples: |
    mnist-worker-2   0/1   Evicted   0   31m
    message: 2/4 workers are evicted
    Message: Pod was rejected: The node had condition: [DiskPressure].
    type: DisruptionTarget⏎reason: DeletionByTaintManager
    Message: Pod was terminated in response to imminent node shutdown.
    Normal ScaleDown cluster-autoscaler deleting pod for node scale down
    Normal  Preempted  default-scheduler  Preempted by pod 0c1d on node n2
    Container tensorflow was using 9120332Ki, which exceeds its request of 4Gi.
    Normal Stopped kueue Exceeded the PodsReady timeout ml/job-j-1f
  harmless: |
    Sequence group 7 is preempted by PreemptionMode.RECOMPUTE mode because there is not enough KV cache space.
    Normal TaintManagerEviction Cancelling deletion of Pod ml/mnist-worker-0
    error when evicting pod "j-ps-0": Cannot evict pod as it would violate the pod's disruption budget.

- cause: image-pull-failed
  means: an image cannot be pulled
  seen_in: [status]
  says: |
    ErrImage(Never)?Pull|ImagePullBackOff|InvalidImageName|ImageInspectError|RegistryUnavailable
    (Failed to|Back-off|error) pull(ing)? (and unpack )?image|trying and failing to pull image|image can.t be pulled
    pull access denied|trying to pull repository \S+:|daemon: (unauthorized|denied|toomanyrequests)|manifest (for \S+ not found|unknown)|no match(ing manifest)? for (platform|linux)
    is not present with pull policy of Never|couldn.t parse image (reference|name)|reached your (unauthenticated )?pull rate limit
    failed to resolve (image|reference)|initializing source docker://|short-name \S+ did not resolve
    repository (\S+ )?(does not exist|not found)\W+(or may require|does not exist or no pull)|image pull failed|Error: image \S+ not found|Failed to apply default image tag
    Failed to inspect image|manifest version 2, schema 1 support|(?-i:\btoomanyrequests: )
  cleared_by: Successfully pulled image
  details:
    'pull(?:ing)? (?:and unpack )?image \W*(\w[\w./:@-]+)': 'The image is \1.'
  remedies:
    rate limit|toomanyrequests: Log in to the registry with imagePullSecrets, or pull from a mirror.
    no match(ing manifest)? for: Use an image that is built for the node's architecture.
    no space left: Use nodes with larger disks, or a smaller image.
    unauthorized|denied|forbidden: Check the image's name, and give the pod imagePullSecrets for its registry.
  examples: |
    mnist-worker-0   0/1   Init:ImagePullBackOff   0   2m
    rpc error: code = NotFound desc = failed to pull and unpack image "registry.example/a:1": not found
    Error response from daemon: pull access denied for trainer, repository does not exist
    Container image "trainer:dev" is not present with pull policy of Never
    initializing source docker://registry.example/a:1: reading manifest 1: unauthorized
    Error syncing pod, skipping: image pull failed for registry.example/a:1, this may be because there are no credentials
    toomanyrequests: Rate exceeded
  harmless: |
    Warning Failed Failed to pull image "a:1": i/o timeout⏎Normal Pulled Successfully pulled image "a:1" in 41s
    Normal Pulling kubelet Pulling image "tensorflow/tensorflow:2.18.0-gpu"
    Error from server (TooManyRequests): reason TooManyRequests: please try again later

# The pull that succeeded may be another container's. This is how things stand now.
- cause: image-pull-failed
  means: a container still waits for its image
  seen_in: [status]
  says: '\bState: Waiting Reason: (ErrImagePull|ImagePullBackOff)'
  examples: |
    State:  Waiting⏎  Reason:  ImagePullBackOff⏎Events:⏎Normal Pulled Successfully pulled image "proxy:1"

- cause: volume-unavailable
  means: a volume names a claim, a Secret or a ConfigMap that does not exist
  seen_in: [status]
  says: |
    persistentvolumeclaims? \S+ not found
    MountVolume\.SetUp failed for volume .*((secret|configmap)s? \S+ not found|non-existent \w+ key)
  unless: kube-root-ca|default-token-
  cleared_by: &volume_is_ready Successfully provisioned volume|Started container|Container started|Pulling image|already present on machine
  blame: spec
  remedy: Create it before the job (under `manifests`, in a spec), or correct its name.
  details:
    '(persistentvolumeclaim|secret|configmap)s? \W*([\w.-]+)\W* not found': 'There is no \1 named \2.'
  examples: |
    0/1 nodes are available: persistentvolumeclaim "data" not found.
    MountVolume.SetUp failed for volume "code" : configmap "train-py" not found

- cause: volume-unavailable
  means: a volume cannot be bound, attached or mounted
  seen_in: [status]
  says: |
    unbound (immediate )?PersistentVolumeClaims|PersistentVolumeClaim is not bound|PVC (\S+ )?is not bound
    persistentvolumeclaims? \S+ is being deleted|storageclass\S* \S+ not found
    no persistent volumes available for this claim|didn.t find available persistent volumes|volume node affinity conflict
    didn.t match PersistentVolume.s node affinity|no available volume zone|exceed max volume count|running PreBind plugin \W*VolumeBinding
    Failed(Mount|AttachVolume|MapVolume|Binding)\b|ProvisioningFailed|failed to provision volume
    (Mount|Attach)Volume\.\w+ failed|Multi-Attach error|Unable to (attach or )?mount volumes|mount\.nfs\S* .*(denied|timed out|refused|failed)
    waiting for volumes to attach|unmounted volumes=\[\w|unbound (immediate )?PVC|failed to (mount|attach) volume|hostPath type check failed
    mount: .*wrong fs type, bad option|disk resource \S+ is already being used by
  # A kubelet says these of healthy pods, while its caches fill.
  unless: failed to sync (secret|configmap) cache|object \S+ not registered
  cleared_by: *volume_is_ready
  remedies:
    Multi-Attach|already being used by: Pods on several nodes need a ReadWriteMany volume, or a claim each.
    node affinity|volume zone: Run the pod in the volume's zone, or use a class with WaitForFirstConsumer.
    unbound|not bound|no persistent volumes|storageclass: Give the claim a storage class that exists, and an access mode and size that it can provide.
  examples: |
    0/3 nodes are available: pod has unbound immediate PersistentVolumeClaims. preemption: 0/3 nodes are available
    0/1 nodes are available: persistentvolumeclaim "data" is being deleted.
    0/4 nodes are available: 1 Insufficient cpu, 3 node(s) had volume node affinity conflict.
    running PreBind plugin "VolumeBinding": binding volumes: context deadline exceeded
    Warning  ProvisioningFailed  rpc error: code = InvalidArgument desc = multi writer with mount access type
    Multi-Attach error for volume "pvc-1f" Volume is already used by pod(s) mnist-worker-0
    list of unmounted volumes=[data]. list of unattached volumes=[data token]
    The disk resource 'projects/p/disks/data' is already being used by 'projects/p/instances/n1'
  harmless: |
    FailedMount MountVolume.SetUp failed for volume "kube-api-access-x" : failed to sync configmap cache: timed out
    FailedScheduling pod has unbound immediate PersistentVolumeClaims⏎Started container tensorflow
    FailedMount MountVolume.SetUp failed for volume "cert" : secret "cert" not found⏎Normal Pulling Pulling image "a:1"

- cause: volume-unavailable
  means: a claim is still pending
  seen_in: [status]
  hint: true
  says: |
    ^\W*(\S+ )?\S+ Pending\b
    waiting for a volume to be created
  unless: \d+/\d+ Pending
  given: STATUS VOLUME|persistentvolumeclaim/|\bget pvc\b|StorageClass:|waiting for a volume
  refuted_by: WaitForFirstConsumer|Successfully provisioned volume
  examples: |
    NAMESPACE  NAME  STATUS  VOLUME  CAPACITY⏎ml  checkpoints  Pending  nfs  7m
    Normal ExternalProvisioning Waiting for a volume to be created either by the external provisioner or manually
  harmless: |
    NAME  STATUS  VOLUME⏎data  Bound  pvc-1f⏎mnist-worker-0  0/1  Pending  0  1m

- cause: queue-not-admitted
  means: a queue holds the job, since it lacks quota or is not active
  seen_in: [status, api]
  says: |
    couldn.t assign flavors to pod set|insufficient (unused )?quota (in cohort )?for \S+ in flavor|unavailable in ClusterQueue|borrowing limit for \S+ in flavor
    (Local|Cluster)Queue \S+ (doesn.t exist|does not exist|is (inactive|stopped)|not found)|doesn.t match ClusterQueue selector
    Can.t admit new workloads|Workload didn.t fit|topology \S+ (doesn.t allow|allows) to fit|Not admitted by cluster queue|reason\W+Inadmissible
    queue resource quota insufficient|resource in cluster is overused|\bqueue \S+ is (overused|not open)|can only submit \w+ to (queue with state|leaf queue)|unable to find job queue
  cleared_by: Admitted by ClusterQueue|Quota reserved in ClusterQueue
  details:
    'quota for (\S+) in flavor ([\w.-]+), (\S+) more needed': 'It needs \3 more \1 than the flavor \2 has free.'
    'quota for (\S+) in flavor ([\w.-]+),.* \((\S+) > (\S+)\)': 'It asks for \3 \1, and the flavor \2 allows \4.'
    'resource (\S+) unavailable in ClusterQueue': 'The ClusterQueue does not cover \1.'
  remedies:
    Queue \S+ (doesn.t|does not) exist|Queue \S+ not found|unable to find job queue: Create that queue, a LocalQueue in the job's own namespace, or correct its name in the job.
    unavailable in ClusterQueue: Add it to the ClusterQueue's coveredResources, with a quota.
    untolerated taint|match node affinity: Make the pod's tolerations and selectors agree with the flavor's taints and labels.
    topology: Ask for a wider topology level or fewer pods, or free a domain that can hold them all.
    inactive|stopped|admit new workloads: Read the ClusterQueue's conditions, and create the flavor or admission check that it lacks.
    insufficient: Ask for less, wait for other jobs to end, or raise the queue's quota.
  examples: |
    couldn't assign flavors to pod set worker: insufficient unused quota for cpu in flavor spot, 6 more needed
    Warning  Inadmissible  kueue-admission  LocalQueue team-a doesn't exist
    Can't admit new workloads: references missing ResourceFlavor(s): [a100].
    3/3 tasks in gang unschedulable: pod group is not ready⏎queue resource quota insufficient: insufficient cpu
  harmless: |
    Pending couldn't assign flavors to pod set worker⏎Normal Admitted Admitted by ClusterQueue main, wait time was 9s

- cause: gang-unschedulable
  means: fewer pods of the group exist, or can be placed, than its minimum
  seen_in: [status]
  says: |
    tasks in gang unschedulable|pod.?group is not ready|reason\W+NotEnoughResources|Not enough valid (tasks|pods) \w+ gang
    cannot find enough sibling pods|PodGroup \S+ gets rejected due to|rejected by (plugin \W*)?Coscheduling|pre-filter pod .*resource gap
  cleared_by: Successfully assigned|Started container|Container started|Pulling image|already present on machine
  details:
    '(\d+)/(\d+) tasks in gang unschedulable.* (\d+) minAvailable': 'The group needs \3 pods, and has \2.'
    'current pods number: (\d+), minMember of group: (\d+)': 'The group needs \2 pods, and has \1.'
  examples: |
    3/3 tasks in gang unschedulable: pod group is not ready, 3 Pending, 3 minAvailable
    0/4 nodes are available: pre-filter pod j-worker-0 cannot find enough sibling pods, current pods number: 2, minMember of group: 3

- cause: unschedulable
  means: no node has room for the pod, or will take it
  seen_in: [status]
  says: |
    \b0/\d+ nodes are (un)?available|no nodes (are )?available (to schedule|that match)|failed to fit in any node|fit failure
    FailedScheduling|(reason|warning)\W+Unschedulable|didn.t trigger scale-up
    \d Insufficient memory|\bInsufficient (cpu|memory \(\d|pods|ephemeral-storage|\S+/\S*gpu\S*)|Node didn.t have enough resource|(?-i:\bOutOf(cpu|memory|pods|ephemeral-storage|\w+\.com/\S+)\b)
    didn.t match (Pod.s )?node (selector|affinity)|untolerated taint|that the pod didn.t tolerate|(PodToleratesNodeTaints|MatchNodeSelector) \(\d
    node\(s\) (were unschedulable|didn.t have free ports|didn.t match pod (anti-)?affinity)
    cannot allocate all claims|Insufficient (google\.com/tpu|vpc\.amazonaws\.com/efa|aws\.amazon\.com/neuron\w*|rdma/\w+|hugepages-\w+)|device class \S+ does not exist
  unless: skip schedule deleting pod|is already assigned to node
  cleared_by: Successfully assigned|Started container|Container started|Pulling image|already present on machine|restarting failed container \w|TriggeredScaleUp|pod triggered scale-up
  details:
    '0/(\d+) nodes are available:.*?(\d+) Insufficient ([\w./-]*\w)': '\2 of \1 nodes have too little \3 free.'
    'enough resource: (\S+), requested: (\d+), used: (\d+), capacity: (\d+)': 'It asks for \2 \1, and the node has \4, of which \3 is in use.'
    '(\d+) node\(s\) had (?:untolerated )?taint \{([^}]*)\}': '\1 have the taint {\2}, which the pod needs a toleration for.'
    '(\d+) node\(s\) didn.t match (?:Pod.s )?node': '\1 lack the labels that its nodeSelector or affinity names.'
  remedies:
    allocate all claims|device class: Check that the claim's DeviceClass exists, and that its driver publishes ResourceSlices with enough free devices that match.
    Insufficient \S+/: Ask for fewer, end the pods that hold them, or add nodes. If no node offers any, check the device plugin.
    Insufficient|OutOf|enough resource: Ask for less, end the pods that hold it, or add nodes.
    free ports: Drop hostNetwork or hostPort, or give each job its own port.
    taint|selector|affinity: Correct the pod's tolerations, selectors and affinity, or label a node to match.
  examples: |
    0/5 nodes are available: 2 Insufficient memory, 3 node(s) had untolerated taint {dedicated: web}. preemption: 0/5 nodes are available
    Warning FailedScheduling No nodes are available that match all of the predicates: Insufficient alpha.kubernetes.io/nvidia-gpu (3).
    mnist-worker-3   0/1   OutOfmemory   0   4s
    1 node(s) didn't have free ports for the requested pod ports
    2 cannot allocate all claims. still not schedulable
  harmless: |
    FailedScheduling 0/1 nodes are available: 1 Insufficient cpu.⏎Scheduled Successfully assigned ml/j-worker-0 to n2
    Taints: <none>⏎Unschedulable: false
    mnist-worker-0   0/1   Pending   0   15m
    MemoryError: insufficient memory for the lookup table
    Warning FailedScheduling skip schedule deleting pod: ml/j-worker-0
    FailedScheduling 0/1 nodes are available: 1 node(s) had untolerated taint {not-ready: }⏎Container image "a:1" already present on machine
    java.lang.OutOfMemoryError: Java heap space

- cause: pod-network-failed
  means: the node cannot give the pod a network
  seen_in: [status]
  says: |
    failed to (set\s?up|create pod) network|networkPlugin \w+ failed|cni (plugin not initialized|config uninitialized)
  cleared_by: Started container|Container started
  examples: |
    Failed to create pod sandbox: failed to setup network for sandbox "1f": no IP addresses available in range set

- cause: container-cannot-start
  means: the container's command cannot be run
  seen_in: [status, log]
  says: |
    executable file (\S+ )?not found in\b|exec format error
    (unable to start|starting) container process.*(no such file|permission denied|is a directory)
    python[\d.]*: can.t open file
    ^exec \S+: (no such file or directory|permission denied)|exec user process caused
  remedies:
    exec format error: Use an image that is built for the node's architecture, and start a script with a #! line.
    permission denied: Make that file executable for the pod's user, or run it through its interpreter.
    not found|no such file|can.t open: Correct the path in the container's command, or put that file in the image.
  examples: |
    OCI runtime create failed: exec: "pyhton": executable file not found in $PATH: unknown
    exec /usr/bin/python3: exec format error
    unable to start container process: exec: "/train.sh": permission denied
    python3: can't open file '/opt/train.py': [Errno 2] No such file or directory
    exec /train.sh: no such file or directory

- cause: invalid-job-spec
  means: the container refers to something that is absent, or contradicts itself
  seen_in: [status]
  says: |
    Error: (secrets?|configmaps?) "[^"]*" not found|couldn.t find key \S+ in (Secret|ConfigMap)
    container has runAsNonRoot and image
  examples: |
    Warning Failed kubelet Error: secret "s3-login" not found
    Error: container has runAsNonRoot and image will run as root

- cause: sidecar-interference
  means: a service mesh's proxy refuses or breaks the job's traffic
  seen_in: [status, log]
  says: |
    rbac_access_denied|RBAC: access denied
    upstream connect error or disconnect/reset|no healthy upstream|BlackHoleCluster
    Envoy proxy is NOT ready
    filter_chain_not_found|ISTIO_\w+ .*\n.*iptables\S*: (No chain|Permission denied)|istio-(init|validation).*(CrashLoopBackOff|iptables.*(fail|denied))
    not supported by RBAC network filter|TLS.error\W+\d+:SSL.routines:OPENSSL_internal|Unavailable\w*\W+upstream request timeout
  cleared_by: Envoy proxy is ready
  examples: |
    grpc_message:"RBAC: access denied", grpc_status:7
    UnavailableError: upstream connect error or disconnect/reset before headers. reset reason: connection termination
    warn Envoy proxy is NOT ready: config not received from Pilot
    [2026-03-02T10:00:00Z] "- - -" 0 NR filter_chain_not_found - "-" 0 0 0
    Listener rejected: 10.8.0.4_2222: Found header(name: "user") rule, not supported by RBAC network filter
  harmless: |
    warn Envoy proxy is NOT ready: config not received⏎info Envoy proxy is ready

- cause: sidecar-interference
  means: a service mesh's init container keeps failing, so the pod never starts
  seen_in: [status]
  says: |
    restarting failed container\W+(istio-(init|validation)|linkerd-init)
    \b(istio-(init|validation)|linkerd-init):\n(\x20{4}.*\n)*?\x20{4}State: Waiting Reason: CrashLoopBackOff
  examples: |
    Back-off restarting failed container istio-validation in pod j-worker-0
    Init Containers:⏎  istio-init:⏎    Image: a⏎    State:  Waiting⏎      Reason:  CrashLoopBackOff
  harmless: |
    Init Containers:⏎  istio-init:⏎    State: Terminated⏎Containers:⏎  tensorflow:⏎    State: Waiting⏎      Reason: CrashLoopBackOff

- cause: sidecar-interference
  means: the training container has ended, and a sidecar keeps its pod running
  seen_in: [status]
  hint: true
  says: \b[1-9]/[2-9] (NotReady|Completed)\b
  examples: |
    mnist-worker-0   1/2   NotReady   0   52m
  harmless: |
    mnist-worker-0   0/2   Completed   0   52m
    mnist-worker-0   1/2   Running   0   5s

- cause: sidecar-interference
  means: the training container has ended, and a mesh's proxy keeps its pod running
  seen_in: [status]
  hint: true
  says: |
    \b(tensorflow|pytorch):\s*\n(\x20{3}.*\n)*?\s*State: Terminated Reason: Completed
    name\W+(tensorflow|pytorch)\W+ready\W+false\W+(\w+\W+){0,6}state\W+terminated\W+(containerID\W+\S+\W+)?exitCode\W+0
  given: '(istio|linkerd)-proxy:\s*\n(\x20{3}.*\n)*?\s*State: Running|name\W+(istio|linkerd)-proxy\W+ready\W+true'
  examples: |
    Containers:⏎  tensorflow:⏎    Image: a⏎    State: Terminated⏎      Reason: Completed⏎  istio-proxy:⏎    Image: b⏎    State: Running
    - name: istio-proxy⏎  ready: true⏎- name: tensorflow⏎  ready: false⏎  restartCount: 0⏎  state:⏎    terminated:⏎      exitCode: 0
  harmless: |
    Containers:⏎  tensorflow:⏎    State: Running⏎  istio-init:⏎    State: Terminated⏎      Reason: Completed⏎  istio-proxy:⏎    State: Running

- cause: sidecar-interference
  means: a connection was refused in a pod whose traffic goes through a mesh's proxy
  seen_in: [log]
  hint: true
  says: (urlopen error|socket error|new connection|URL fetch failure).*Connection refused
  given: (istio|linkerd)-proxy
  examples: |
    Defaulted container "tensorflow" out of: tensorflow, istio-proxy⏎urllib.error.URLError: <urlopen error [Errno 111] Connection refused>
  harmless: |
    urllib.error.URLError: <urlopen error [Errno 111] Connection refused>
