- cause: cloud-stockout
  means: the zone has no machines of this kind to spare
  seen_in: [tool, status]
  says: |
    (?-i:STOCKOUT|RESOURCE_POOL_EXHAUSTED)
    (zone|Compute Engine)\b.* does not have enough resources|not have enough resources available
    (instance|accelerator\S*) .*is currently unavailable in the \S+ zone
    GCE out of resources|OutOfResource\.RESOURCE
    InsufficientInstanceCapacity|do not have sufficient \S+ capacity|ZonalAllocationFailed
    scale\.up\.error\.out\.of\.resources|Resources are insufficient in region
  examples: |
    Instance 'gke-ci-pool-1-x7' creation failed: ZONE_RESOURCE_POOL_EXHAUSTED_WITH_DETAILS
    The zone 'projects/p/zones/europe-west4-a' does not have enough resources⏎ available to fulfill the request.
    A g2-standard-8 VM instance with 1 nvidia-l4 accelerator(s) is currently unavailable in the us-west1-b zone.
    FailedScheduling 0/2 nodes are available: 2 Insufficient cpu.⏎FailedScaleUp Node scale up in zones us-west1-a associated with this pod failed: GCE out of resources.
    Could not launch On-Demand Instances. InsufficientInstanceCapacity
    "messageId": "scale.up.error.out.of.resources"

- cause: cloud-quota-exceeded
  means: the cloud project has used up a quota
  seen_in: [tool, status]
  says: |
    Insufficient ((\w+ )?quota to satisfy|(regional|project|global|zonal) quota)
    Quota \W*(?-i:[A-Z][A-Z0-9_-]+)\W* (was |has been )?exceeded
    (?-i:QUOTA_EXCEEDED)|GCE quota exceeded|\bquotaExceeded\b
    Quota exceeded for (quota )?(metric|group|limit|resource)|exceeded (the )?limit \W*QUOTA_FOR
    maximum number of clusters|cannot create more than \d+ clusters|would exceed .*quota of|increase .*Compute Engine quota
    VcpuLimitExceeded|exceeding approved .*quota
    quota is \W*[\d.]+\W* with \W*[\d.]+\W* available|has a quota of \W*[\d.]+\W* with|(regional|project|global) quota.* (exceeded|exhausted)
    scale\.up\.error\.quota\.exceeded|quotas (are|were) exceeded|quota metrics exceed quota limits
  details:
    'resource:? \W*([A-Z_0-9]+)\W.*requires \W*([\d.]+)\W* and is short \W*([\d.]+)': 'It needs \2 of \1, and is \3 short.'
    'Quota \W*([A-Z_0-9]+)\W* exceeded\. +Limit: ([\d.]+\d)': 'The limit on \1 is \2.'
  examples: |
    code=403, message=Insufficient project quota to satisfy request: resource "CPUS_ALL_REGIONS": request requires '16.0' and is short '4.0'.
    Instance 'gke-ci-gpu-0' creation failed: Quota 'NVIDIA_T4_GPUS' exceeded.  Limit: 0.0 in region us-west1.
    Node scale up in zones us-west1-a associated with this pod failed: GCE quota exceeded.
    googleapi: Error 429: Quota exceeded for quota metric 'Write requests' of service 'container.googleapis.com'
    code=429, message=The project has reached the maximum number of clusters in this zone.
    Operation could not be completed as it results in exceeding approved standardNCFamily Cores quota.
    resource "SSD_TOTAL_GB": project has a quota of '500.0' with '20.0' available
    RESOURCE_EXHAUSTED: The following quota metrics exceed quota limits: compute.googleapis.com/cpus

- cause: gke-version-invalid
  means: GKE does not offer that version
  seen_in: [tool]
  says: |
    version\W+[\w.-]*\s?[\w.-]*gke[\w.-]*\s?\w*\W+(is|was) (invalid|unsupported|not (supported|valid|available)|no longer)
    (master|node|cluster)[_\s]version\W+v?\d[\w.-]*\W+is (invalid|unsupported|not supported|no longer)
    No valid versions with the prefix
    (master|node) version .*must be one of .*channel|version .*not (available|supported) in .*release channel
    (unsupported|invalid) (master|initial cluster|node) version|initial_?cluster_?version\W+.*(invalid|unsupported)
    (EXTERNAL|message=|Error 400|HttpError 400).*Version\W+\d[\w.-]*\W+is (invalid|unsupported)|(message=|Error 400: )Version is invalid
    (master|node) version \S+ is unsupported|must not have a greater minor version than master|(master|node pool) cannot be upgraded to
  examples: |
    googleapi: Error 400: Master version "1.27.3-gke.100" is unsupported., badRequest
    ResponseError: code=400, message=Node version "1.21.4" is unsupported.
    ResponseError: code=400, message=No valid versions with the prefix "1.24" found.
    Master version must be one of "STABLE" channel supported versions [1.30.5-gke.1014001].
    400 Unsupported master version: 1.19
    ResponseError: code=400, message=Version "1.7.3" is invalid.
    code=400, message=Node version "1.31.1" must not have a greater minor version than master version "1.30.5"
    googleapi: Error 400: Version is invalid., badRequest
  harmless: |
    helm: chart version "1.2.3" is invalid

- cause: gke-zone-invalid
  means: the zone does not exist, is closed to the project, or lacks that machine or GPU
  seen_in: [tool]
  says: |
    Permission denied on \W*locations/\S+ \(or it may not exist\)|violates constraint constraints/gcp\.resourceLocations
    (message=|Error 400: )Location \S+ does not exist
    (Accelerator|Machine) type (with name )?\S+ does not exist in zone|Invalid machine type \S+ in zone
    zones/[\w-]+/(accelerator|machine)Types/\S+ was not found
  examples: |
    ResponseError: code=403, message=Permission denied on 'locations/us-central-a' (or it may not exist).
    ResponseError: code=400, message=Location "europe-west" does not exist.
    googleapi: Error 400: Accelerator type "nvidia-l4" does not exist in zone us-central1-f., badRequest
    googleapi: Error 400: Invalid machine type "e2-standard-4" in zone "us-east7-b": GCE_NOT_FOUND
    The resource 'projects/p/zones/us-west2-a/machineTypes/a2-highgpu-1g' was not found

- cause: gke-failed
  means: the project forbids nodes to have external addresses
  seen_in: [tool]
  says: Constraint constraints/compute\.vmExternalIpAccess violated
  remedy: Ask for private nodes, and give them Cloud NAT. docs/gke.md has the recipe.
  examples: |
    Instance 'gke-ci-cpu-1' creation failed: Constraint constraints/compute.vmExternalIpAccess violated for project 12.

- cause: gke-failed
  means: the project has no such network
  seen_in: [tool]
  says: Project \S+ has no network named
  remedy: Name one that it has in gke.network and gke.subnetwork. docs/gke.md has the recipe.
  examples: |
    ResponseError: code=400, message=Project "p" has no network named "default".

- cause: cloud-access-denied
  means: Google Cloud refuses these credentials
  seen_in: [tool]
  says: |
    Required \W*(container|compute)\.[\w.]+\W* permission
    Kubernetes Engine API (has not been used|is not enabled)
    does not have access to service account
    Request had insufficient authentication scopes|You do not currently have an active account selected
  unless: is forbidden
  examples: |
    ResponseError: code=403, message=Required "container.clusters.create" permission(s) for "projects/p".
    Kubernetes Engine API has not been used in project 1234 before or it is disabled.
    code=400, message=The user does not have access to service account "default".
    ERROR: (gcloud.container.clusters.get-credentials) ResponseError: code=403, message=Request had insufficient authentication scopes.

- cause: ci-host-exhausted
  means: the host has run out of disk space, memory, processes or file watches
  seen_in: [tool]
  says: |
    no space left on device|\bENOSPC\b|disk quota exceeded|not enough (free )?space on (the )?disk
    (running|is|ran) out of disk space|RSRC_DOCKER_STORAGE|don.t have enough free space in|database space exceeded
    (inotify|fsnotify|watcher|cadvisor|failed complete|directory watch|manager object).*too many open files
    inotify (watch|instance)\w* (limit )?(reached|exhausted)|limit (on|for) .*(inotify|file watchers).*reached
    fork\S* .*(cannot allocate memory|resource temporarily unavailable)|failed to create new OS thread
    no usable temporary directory|Failed to allocate directory watch|too many open files in system|runner.*(out of|insufficient) (disk|memory)
  # A training program's disk is a pod's volume or its /dev/shm.
  unless: ResourceExhaustedError|RESOURCE_EXHAUSTED|Resource exhausted|/dev/shm
  refuted_by: -packages/(torch|tensorflow|keras|transformers|datasets|jax|huggingface_hub|safetensors|deepspeed|accelerate|ray|vllm|triton|\w*lightning)/\S+ line \d|\[rank\d+\]|SafetensorError|huggingface|/tmp/ray/|checkpoint-\d|\bNCCL\b|DataLoader|shared.memory|multiprocessing/|</torch_|/psm_
  remedies:
    too many open files|inotify|file watchers: Raise fs.inotify.max_user_instances and max_user_watches on this host, or its limit on open files.
    space|ENOSPC|disk quota: Free disk space on this host, or use smaller images.
  examples: |
    ERROR: failed to load image: ctr: failed to extract layer sha256:1f: write /var/lib/containerd/x: no space left on device
    You are running out of disk space. The runner will stop working when the machine runs out of disk space.
    Failed to create control group inotify object: Too many open files
    OSError: inotify instance limit reached
    fork/exec /usr/bin/docker: cannot allocate memory
    Failed to allocate directory watch: Too many open files
  harmless: |
    File "/usr/lib/python3/site-packages/keras/src/saving/saving_lib.py", line 90, in save⏎fork failed: Cannot allocate memory

- cause: gke-failed
  means: GKE could not finish making or changing the cluster
  seen_in: [tool]
  hint: true
  says: |
    Timed out waiting for cluster initialization|All cluster resources were brought up, but|Not all instances running in IGM
    \(gcloud\.(beta\.|alpha\.)?container\.[\w.-]+\) Operation|Error waiting for (creating|updating|deleting) GKE
    Cluster is running incompatible operation|Operation \S+ is currently \w+ (a )?(cluster|node)|cluster is currently being (created|deleted|repaired)
    Failed to create cluster.*(container\.googleapis|GKE)|IP_SPACE_EXHAUSTED|does not have available private IP space
  examples: |
    All cluster resources were brought up, but: only 0 nodes out of 3 have registered; cluster may be unhealthy.
    ERROR: (gcloud.container.node-pools.create) Operation [<Operation name: 'operation-17'>] finished with error: Internal error.
    ResponseError: code=400, message=Cluster is running incompatible operation operation-17.
    The network "default" does not have available private IP space in 10.0.0.0/9 to reserve a /14 block

- cause: kind-failed
  means: kind could not make the cluster, or load an image into it
  seen_in: [tool]
  hint: true
  says: |
    ERROR: failed to (create cluster|load image|detect containerd snapshotter)|ERROR: no nodes found for cluster|ERROR: image: \S+ not present locally
    failed to (init|join) node with kubeadm|could not find a log line that matches|node\(s\) already exist for a cluster
  examples: |
    ERROR: failed to create cluster: failed to get api server port
    could not find a log line that matches "Reached target .*Multi-User System.*|detected cgroup v1"
