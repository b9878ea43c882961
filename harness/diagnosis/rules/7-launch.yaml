- cause: rank-variables-missing
  means: the program was started without the variables that its launcher would set
  seen_in: [log]
  says: |
    environment variable \w+ expected, but not set|KeyError: \W(LOCAL_RANK|RANK|WORLD_SIZE|LOCAL_WORLD_SIZE|NODE_RANK|MASTER_ADDR|MASTER_PORT|OMPI_COMM_WORLD_\w+)\W|.MASTER_ADDR. env was not set
    coordinator_address should be defined|Number of processes must be defined|process id of the current process must be defined
  details:
    "variable (\\w+) expected|KeyError: '(\\w+)'": '\1\2 is not set.'
  remedies:
    be defined: Pass coordinator_address, num_processes and process_id to jax.distributed.initialize, from the job's variables.
    OMPI_COMM: Start the program with mpirun, or read the variables of the launcher that does start it.
  examples: |
    KeyError: 'LOCAL_RANK'
    ValueError: coordinator_address should be defined.

- cause: grpc-port-in-use
  means: the port on which PyTorch gathers the ranks is taken
  seen_in: [log]
  says: |
    server socket has failed to (listen|bind).*(\n.*)?(Address already in use|EADDRINUSE)|DistNetworkError.*(Address already in use|EADDRINUSE)|RuntimeError: Address already in use|distributed communication on port \S+ but another process is utilizing it
  # Under torchrun, c10d warns of this when it tries a second address.
  unless: '\[W\d* .*socket\.cpp'
  remedy: Give each job on the host its own MASTER_PORT (--master_port), end what is left of an earlier run, and start only one launcher in a pod.
  details:
    'port: (\d+)|\]:(\d+)': 'The port is \1\2.'
  examples: |
    RuntimeError: The server socket has failed to listen on any local network address. (errno: 98 - Address already in use)

- cause: rendezvous-failed
  means: the ranks do not agree on how many they are
  seen_in: [log]
  says: |
    devices=\d+. and .num_nodes=\d+. in Lightning, but the product|Invalid rank requested : \d+/\d+|mismatch in (rank count|nranks)|rank \d+ of \d+ ranks has already checked in|different incarnation.*RegisterTask
  remedy: Make the nodes times the processes on each equal the job's world size, and give each node its own rank.
  examples: |
    ValueError: You set `devices=4` and `num_nodes=1` in Lightning, but the product (4) does not match the world size (8).

- cause: stalled
  means: the ranks made different collective calls
  seen_in: [log]
  hint: true
  says: Detected mismatch between collectives on ranks|disagreement (on list \w+ )?between rank0 and rank\d
  remedy: Have every rank run the same modules and collectives in one order. Look for a branch that depends on the rank or its data.
  examples: |
    backward failed: Detected mismatch between collectives on ranks. Rank 1 is running collective: CollectiveFingerPrint(OpType=BARRIER)
    Detected a disagreement on list length between rank0 and rank3

- cause: unschedulable
  means: Ray has no node with the resources that a task, an actor or a placement group asks for
  seen_in: [log]
  hint: true
  says: |
    No available node types can fulfill resource request|resource request cannot be scheduled right now|Placement group creation timed out|Cannot provide a placement group of
    Total available GPUs \S+ is less than total desired|cluster (only has|does not have enough resources).*(trial|available)|(Task|Actor)UnschedulableError|worker group startup timed out|tasks with infeasible resource requests
  cleared_by: Training completed after
  cleared_by_training: true
  remedy: Compare the workers' number and resources with `ray status`. Ask for less, or give the Ray cluster a worker group that has them.
  details:
    'resource requests?:? (?:defaultdict\(.*?, )?(\{[^}]*\})': 'It asks for \1.'
  examples: |
    (autoscaler +9s) Error: No available node types can fulfill resource request {'GPU': 2.0}. Add suitable node types to this cluster.
    ValueError: Total available GPUs 4 is less than total desired GPUs 8

- cause: peer-unreachable
  means: a Ray process cannot reach the head of its cluster
  seen_in: [log]
  hint: true
  says: (Failed|Unable) to connect to (the )?GCS|Timed out while waiting for GCS to become available|Could not find any running Ray instance|ray client connection timeout|Failed to connect to Ray at address|Failed to get the system config from raylet
  unless: gs://|bucket
  cleared_by: Connected to Ray cluster|Ray runtime started
  remedy: Check that the head runs and was not killed, that its Service and port 6379 can be reached from this pod, and that both have the same Ray.
  examples: |
    gcs_rpc_client.h:151: Failed to connect to GCS at address head.ml.svc:6379 within 5 seconds.

- cause: peer-unreachable
  means: the trainer cannot reach its vLLM server
  seen_in: [log]
  says: The vLLM server can.t be reached at|Timed out after \S+ waiting for vLLM server
  remedy: Start the vLLM server before the trainer, check its host and port, and give a large model longer to load.
  examples: |
    TimeoutError: Timed out after 240s waiting for vLLM server at http://vllm:8000.

- cause: node-lost
  means: Ray has lost one of its nodes
  seen_in: [log]
  hint: true
  says: has been marked dead because the detector has missed too many heartbeats|actor (is dead|died) because its node has died|NodeDiedError|health check failed due to missing too many heartbeats
  remedy: Ask Kubernetes why that worker's pod ended, most often memory or preemption, and let the job restart from a checkpoint (max_failures).
  examples: |
    The node with node id: 5f and address: 10.8.0.4 has been marked dead because the detector has missed too many heartbeats from it.
