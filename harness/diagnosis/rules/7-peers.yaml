- cause: peer-unreachable
  means: the launcher cannot find a worker on the network
  seen_in: [log]
  says: 'ssh: (Could not resolve hostname|connect to host .*(timed out|No route to host|Network is unreachable))'
  given: \bmpi|\b[OP]RTE\b|horovod|deepspeed|pdsh|-(worker|launcher|node)-\d
  unless: git@|github\.com|gitlab
  cleared_by: Permanently added
  cleared_by_training: true
  remedy: Have the launcher wait until every worker runs and its name resolves, and check the job's headless Service and network policies.
  examples: |
    ssh: Could not resolve hostname j-w-0: Temporary failure in name resolution⏎ORTE was unable to reliably start one or more daemons.
    ssh: connect to host j-worker-0.j port 22: Connection timed out
  harmless: |
    ssh: Could not resolve hostname backups: Name or service not known

- cause: mpi-launch-failed
  means: the launcher cannot start ranks on the workers
  seen_in: [log]
  says: |
    (ORTE|PRTE) was unable to reliably start|(ORTE|PRTE) daemon has unexpectedly failed|(ORTE|PRTE) does not know how to route
    \b(orted|prted|hydra_\w+|kubectl): (command )?not found.*\n(.*\n){0,8}.*(kubexec|command terminated|mpi)|kubexec\.sh.*(not found|denied)|\b(orted|prted|hydra_\w+): ((command )?not found|No such file)|Launch proxy failed
    There are not enough slots available|All nodes which are allocated for this job are already filled|has detected an attempt to run as root
    unable to run (bstrap_)?proxy on|error setting up the boot?strap proxies|could not connect to some hosts via ssh|common task-to-task communication|plm_(rsh|ssh)_agent\W was set to a path|SSH was not successful for host|was unable to (launch|find|start) the specified (application|executable)
  details:
    'to satisfy the (\d+)': 'It was asked for \1 ranks, which is more than slotsPerWorker times the workers.'
  remedies:
    enough slots|already filled: Lower -np, or raise slotsPerWorker or the number of workers.
    _agent\W was set: Install an ssh client in the launcher's image, or correct that parameter.
    run as root: Pass --allow-run-as-root, or run as another user.
    specified (application|executable): Put the program at that path in the workers' image too.
    (orted|prted|hydra_\w+)\W+(command not|not|No such): Install the same MPI in the workers' image, on the PATH of an ssh session, or pass --prefix.
  examples: |
    ORTE was unable to reliably start one or more daemons.
    bash: line 1: orted: command not found
    The value of the MCA parameter "plm_ssh_agent" was set to a path⏎that could not be found
    prterun has detected an attempt to run as root.
    There are not enough slots available in the system to satisfy the 4 slots that were requested
    [mpiexec@j-launcher] check_exit_codes: unable to run bstrap_proxy on j-worker-0 (pid 17, exit code 65280)

- cause: mpi-launch-failed
  means: the launcher cannot log in to a worker
  seen_in: [log]
  says: |
    Permission denied \(publickey|Host key verification failed|UNPROTECTED PRIVATE KEY FILE|Bad owner or permissions on \S*ssh
    ssh: connect to host|sshd: no hostkeys available|Missing privilege separation directory
  given: \bmpi|horovod|deepspeed|pdsh|-(worker|launcher|node)-\d
  unless: git@|github\.com|gitlab
  cleared_by_training: true
  remedies:
    Host key verification: Set StrictHostKeyChecking no in the image's ssh_config.
    publickey|UNPROTECTED|Bad owner: Mount the job's key in the home of the user who runs sshd (sshAuthMountPath), and set StrictModes no in sshd_config.
    Connection refused: Check that each worker runs sshd on the port that the launcher uses, and have the launcher wait for it.
  examples: |
    root@j-worker-1.j: Permission denied (publickey).
    ssh: connect to host j-worker-0.j port 22: Connection refused
  harmless: |
    git@git.example.org: Permission denied (publickey).

- cause: mpi-launch-failed
  means: DeepSpeed's launcher cannot start ranks over ssh
  seen_in: [log]
  says: |
    Command \W+ssh\b.*exit status 255|was not reachable via ssh|launcher \W\w+\W not installed|pdsh@\S+ \S+ ssh exited with exit code 255
  unless: git@|github\.com|gitlab
  remedy: Check that each worker runs sshd on the port that the launcher uses (--ssh_port), and accepts its key. Or start every pod with torchrun.
  remedies:
    not installed: Install that launcher, as a rule pdsh, in the image.
  examples: |
    subprocess.CalledProcessError: Command '['ssh', 'w0', 'hostname', '-I']' returned non-zero exit status 255.

- cause: grpc-port-in-use
  means: the replica's port is taken, as a rule by a second server in the same program
  seen_in: [log]
  says: |
    Address already in use|EADDRINUSE
    Could not start gRPC server|Failed to (add port to server|bind to address)|No address added out of total
  # The other reasons for which gRPC cannot listen.
  refuted_by: Cannot assign requested address|bind.*Permission denied|Name or service not known.*getaddrinfo|prometheus_client/|http/server\.py
  # Other servers' ports.
  unless: tensorboard|jupyter|port-forward|docker|listen tcp|Unable to listen on port|\[W\d* .*socket\.cpp
  cleared_by_training: true
  remedies:
    gRPC server|chttp2|tensorflow: 'Start one server a replica: an Estimator or a strategy starts its own.'
  examples: |
    E0302 chttp2_server.cc:1053] UNKNOWN:No address added out of total 1 resolved for '[::]:2222' {os_error:"Address already in use", errno:98}
    tensorflow.python.framework.errors_impl.UnknownError: Could not start gRPC server
  harmless: |
    {"os_error":"Cannot assign requested address","syscall":"bind"}⏎UnknownError: Could not start gRPC server
    Error starting userland proxy: listen tcp4 0.0.0.0:80: bind: address already in use
    File "prometheus_client/exposition.py", in start_wsgi_server⏎OSError: [Errno 98] Address already in use

- cause: waiting-for-chief
  means: workers wait for a chief to initialise the model, and none does
  seen_in: [log]
  hint: true
  says: |
    Waiting for model to be ready|Session was not ready after waiting|Variables not initialized: 
    Waiting for (the )?(chief|session to be initialized)
  cleared_by: Done running local_init_op|Session initialization complete|training step \d|Training begins|global_step/sec
  cleared_by_training: true
  examples: |
    INFO:tensorflow:Waiting for model to be ready.  Ready_for_local_init_op:  None, ready: Variables not initialized: w, b
    Worker 1: Waiting for session to be initialized...
  harmless: |
    INFO:tensorflow:Waiting for model to be ready.⏎INFO:tensorflow:Done running local_init_op.
    INFO:tensorflow:Waiting for model to be ready.⏎INFO:tensorflow:global_step/sec: 41.2

- cause: rendezvous-failed
  means: not every rank joined the others in time, or their rendezvous was closed
  seen_in: [log]
  hint: true
  says: |
    Rendezvous(Timeout|Closed|Connection|State)?Error|rendezvous (has been|is) closed|Timed out initializing process group in store based barrier
    Timed out after \d+ seconds waiting for clients|client socket has timed out after|Wait timeout for key\(s\)|Waiting for [1-9]\d*/\d+ tasks to connect|\bwait timeout after \d+ms|(Runtime|DistStore|Timeout)Error: (Socket Timeout|connect\(\) timed out)
    Barrier timed out.*(WaitForAllTasks|Wait_for_all_tasks|PjRT_Client_Connect)|cluster registration failed|Timed out waiting for (all )?(tasks|workers|peers|\S+( \w+){0,4}\. Please check)
    (DEADLINE_EXCEEDED|DeadlineExceeded|Deadline Exceeded).*(\n.*){0,3}RegisterTask|WaitForAllTasks.*(grpc_status\W+4\b|deadline)
    CoordinationService/RegisterTask\W*\n.*Deadline Exceeded|DistStoreError: |store->get\(\S+ got error: (Socket Timeout|wait timeout)
  cleared_by: Rendezvous complete for workers|All tasks have connected|Waiting for 0/\d+ tasks|Cluster is ready|Enabled multi-worker collective
  cleared_by_training: true
  details:
    '(\d+)/(\d+) clients joined': 'Only \1 of \2 joined.'
    'world_size=(\d+), (?:num_workers_joined|worker_count)=(\d+)': 'Only \2 of \1 joined.'
    'reached the barrier: (\d+)/(\d+)': 'Only \1 of \2 joined.'
  remedies:
    RendezvousClosed|rendezvous (has been|is) closed: Another node has ended or failed, so read its log. Give each job a rendezvous id of its own.
    RendezvousConnection|client socket has timed out: Check that the first node runs, and that every pod can reach it at the same MASTER_ADDR or rendezvous endpoint and port.
    store->get: Rank 0 did not reach this collective in time. Find what it was doing, or raise the process group's timeout.
    RegisterTask|Barrier timed out: Find the process that started late or died, check the count of processes and the coordinator's address, or raise the initialisation timeout.
    torch|clients|wait timeout: Read the log of the rank that did not join. Give every node the same master address and count of nodes, and its own node rank.
  # A node says the first on its way out, whatever ended it, and tries the second again.
  unless: failed to shutdown the rendezvous|failed to send a keep-alive heartbeat
  examples: |
    torch.distributed.elastic.rendezvous.api.RendezvousTimeoutError
    torch.distributed.DistStoreError: Timed out after 901 seconds waiting for clients. 3/4 clients joined.
    DEADLINE_EXCEEDED: Barrier timed out. Id: WaitForAllTasks. Timed out task names: /job:worker/replica:0/task:1
    DeadlineExceededError: Deadline Exceeded, while calling /tensorflow.CoordinationService/RegisterTask
    I coordination_service.cc:524] Waiting for 1/3 tasks to connect.
    while calling /tensorflow.CoordinationService/RegisterTask:⏎:{"description":"Deadline Exceeded"}
  harmless: |
    Waiting for 1/2 tasks to connect.⏎Waiting for 0/2 tasks to connect.

- cause: nccl-failed
  means: NCCL could not set up or finish a collective operation
  seen_in: [log]
  hint: true
  says: |
    \bNCCL (error|communicator was aborted|operation .*failed|timeout in:)|\bnccl(System|Internal|Remote|UnhandledCuda)Error|\bnccl(InvalidUsage|InvalidArgument)
    \bnccl\w+(\(.*\))? failed|\bNCCL: (unhandled|internal|invalid|remote)|(Test|Failed,) NCCL (failure|error)
    Watchdog caught collective operation timeout|Some NCCL operations have failed or timed out|watchdog got stuck|Heartbeat monitor timed out! Process|ProcessGroupNCCL.*watchdog thread terminated
    NCCL WARN.*(Connect to \S+ failed|socket(Start|Poll)Connect|socketProgress|Connection closed by remote|no socket interface|Got completion|Got CQE with error|async fatal event|Call to (recv|connect|ibv_(modify|create|reg))|Message truncated|already checked in|exceeded (error retry|retries|timeouts)|No usable listening|Cuda failure)
    NCCL WARN.*(NET/OFI.*completed with error|MNNVL .* not working|Failed to initialize any NET plugin|Error: network \S+ .*not found|Failed to bind NVLink SHARP)|is setting up NCCL communicator and retrieving ncclUniqueId|Received a dump signal due to a collective timeout
  # The watchdog is often the first to notice that the program's own kernel failed.
  unless: ', retrying|NCCL error handling|CUDA error: (an illegal|device-side|unspecified launch|misaligned)'
  details:
    'OpType=(\w+).* ran for (\d+)\d{3} milliseconds': 'An \1 waited for \2 s, so look for a rank that never called it.'
  refuted_by: failed \(exitcode\W+9\)|exits with return code = -9\b
  remedies:
    NET/OFI|\bEFA\b: Check that the pod asks for vpc.amazonaws.com/efa, that the nodes share a subnet and a security group open to itself, and that aws-ofi-nccl matches NCCL.
    NET/IB|ibv_|Got completion: Check the RDMA link between those nodes, NCCL_IB_HCA and NCCL_IB_GID_INDEX. NCCL_IB_DISABLE=1 shows whether RDMA is at fault.
    MNNVL: Check the node's IMEX daemon and that the pod has an IMEX channel, or set NCCL_MNNVL_ENABLE=0.
    NVLS|NVLink SHARP: Check the node's fabric manager, or set NCCL_NVLS_ENABLE=0.
    collective (operation )?timeout|watchdog got stuck|Heartbeat monitor|NCCL timeout in: Find the rank that stalled or took another branch, as in a save, an evaluation or uneven data, and raise the timeout if it was only slow. If it is the first collective, check the network and try NCCL_P2P_DISABLE=1.
    Cuda failure|unhandled cuda: A CUDA call failed inside NCCL. NCCL_DEBUG=INFO names it; check the GPU's free memory and the driver's version, and try NCCL_P2P_DISABLE=1.
    RemoteError|remote process exited|closed by remote|retrieving ncclUniqueId: Another rank has most likely died, so read its log first. If none has, check NCCL_SOCKET_IFNAME and the network.
  examples: |
    torch.distributed.DistBackendError: NCCL error in: NCCLUtils.hpp:275, unhandled system error, NCCL version 2.20.5
    UnknownError: ncclAllReduce failed: invalid usage
    [Rank 1] Watchdog caught collective operation timeout: WorkNCCL(SeqNum=9, OpType=ALLREDUCE, Timeout(ms)=600000) ran for 600013 milliseconds
    misc/socket.cc:484 NCCL WARN socketStartConnect: Connect to 10.8.1.4<40123> failed : Software caused connection abort
    NCCL WARN NET/OFI Request 0x7f completed with error. RC: 103. Error: Unreachable remote
    NCCL WARN NET/OFI Request 0x7f (SEND) completed with error: err: 5, flags: 2
    NCCL WARN ncclOsSocketPollConnect to 10.8.1.4<40123> failed with error Connection refused
    NCCL WARN NET/IB: Got CQE with error (devIndex=0, req=0x7f)
    NCCL WARN MNNVL (cliqueSize 8) is available but not working on this system.
  harmless: |
    ProcessGroupNCCL.cpp:1 Process group watchdog thread terminated with exception: CUDA error: an illegal memory access was encountered
    failed (exitcode: -9) local_rank: 0⏎ncclRemoteError: A call failed possibly due to a network error or a remote process exiting
    misc/ibvwrap.cc:63 NCCL WARN Failed to open libibverbs.so[.1]
    NCCL INFO NET/Plugin : No plugin found (libnccl-net.so), using internal implementation

- cause: peer-unreachable
  means: a replica cannot reach another
  seen_in: [log]
  hint: true
  says: |
    still waiting for response from worker
    failed to connect to all addresses|Failed to pick subchannel|DNS resolution failed|Name resolution failure|errors resolving \S+:\d+
    Unavailable(Error)?\W+.*(OS Error|Connect Failed|Socket closed|Connection (reset|refused|timed out)|keepalive watchdog|Transport closed|Endpoint read failed|Trying to connect|Stream removed)
    Barrier timed out|stopped sending heartbeats|(task|coordination).* heartbeat timeout\b
    Cluster check alive failed|collective peer .*(timed out|failed)|Collective ops is aborted by.*(unavailable|deadline|health)
    (DEADLINE_EXCEEDED|DeadlineExceeded|Deadline Exceeded).*(Coordination|/job:)|Unable to connect to .*coordination service
    coordination service.*(unavailable|leader|DEADLINE_EXCEEDED)|leader task was preempted
    client socket has failed to connect|connectFullMesh failed|Connect to \S+ failed : (Connection|No route)
    Failed to connect to (remote host|channel|\W*ipv[46]:)|grpc_status\W+14\b|Master init: Unavailable|could not resolve \S+\.svc
    An error was raised.*preemption in a connected worker
    (lookup|resolve|getaddrinfo|nslookup).*-(worker|ps|chief|master)-\d.*(no such host|not known|NXDOMAIN|fail)
    task:\d+ (seems down|failed with UnavailableError)|(can.t resolve|server can.t find|service not known:) \W*[\w-]+-(worker|ps|chief|master)-\d
    \bgloo\b.*(Connection (closed by peer|reset|refused)|Timed out waiting|connect \[|Read error|Connect timeout|Socket (unexpectedly )?closed|Unable to find (address|interface))|Failed to recv, got 0 bytes|failed to pass monitoredBarrier|DistNetworkError|network addresses of .* cannot be retrieved
    ^waiting for master$
  # A program's own error, here or in a peer's log, comes before the loss of that peer.
  refuted_by: (?-i:^\W*(\S+ )?(Value|Type|Key|Index|Name|Attribute|Assertion|ZeroDivision|FileNotFound)Error):|(storage|www|oauth2|container|compute)\.googleapis\.com|failed \(exitcode\W+9\)|exits with return code = -9\b
  # c10d says these of each address family that the pod lacks, and tries the next.
  unless: '\[W.*client socket.*errno: 9[79] '
  cleared_by: Permanently added|Start master session|Done running local_init_op|Cluster is ready|All tasks have connected|global_step/sec|^(Address:\s+)?\d+(\.\d+){3}$
  cleared_by_training: true
  remedies:
    Unable to find (address|interface)|connectFullMesh: Set GLOO_SOCKET_IFNAME to the interface on which the pods reach each other, and check that their names resolve.
    (closed|reset) by peer|got 0 bytes|heartbeat|monitoredBarrier: The peer has most likely died, so read its log first. If it has not, check the network and any mesh's proxy between them.
    not known|NXDOMAIN|resol(ve|ution)|cannot be retrieved: Check that the peer's pod runs and that its headless Service has that name, and have the program wait until it resolves.
  examples: |
    I master.cc:267] CreateSession still waiting for response from worker: /job:worker/replica:0/task:3
    UnavailableError: failed to connect to all addresses⏎Additional GRPC error information from remote target /job:ps/replica:0/task:0
    tensorflow.python.framework.errors_impl.UnavailableError: OS Error
    DEADLINE_EXCEEDED: Barrier timed out. Id: Shutdown. Timed out task names: /job:worker/replica:0/task:1
    Cluster check alive failed, /job:worker/replica:0/task:1 is down, aborting collectives
    DeadlineExceededError: Deadline Exceeded, while calling /tensorflow.CoordinationService/Heartbeat
    Polled an error from coordination service: UNAVAILABLE [type.googleapis.com/tensorflow.CoordinationServiceError='']
    [c10d] The client socket has failed to connect to [j-master-0]:23456
    E tcp_client_posix.c:173] failed to connect to 'ipv4:10.8.1.4:2222': socket error: connection refused
    An error was raised. This may be due to a preemption in a connected worker or parameter server.
    getaddrinfo(j-chief-0.ml.svc) failed: Name or service not known
    WARNING:tensorflow:/job:worker/replica:0/task:2 seems down, retrying 2/3
    nslookup: can't resolve 'j-chief-0'
    Coordination service agent in error status: DEADLINE_EXCEEDED
    RuntimeError: [../third_party/gloo/gloo/transport/tcp/pair.cc:534] Connection closed by peer [10.8.1.4]:4012
    [Rank 0]: Ranks 2 failed to pass monitoredBarrier in 30000 ms
    waiting for master
  harmless: |
    CreateSession still waiting for response from worker: /job:ps/replica:0/task:0⏎Start master session 5c1e with config:
    ValueError: Shapes (32, 1) and (32, 10) are incompatible⏎UnavailableError: Socket closed
    ORTE has lost communication with a remote daemon.
    amqp: closing connection, heartbeat timeout
    waiting for master⏎10.244.0.3
    waiting for master⏎Name: j-master-0.ml.svc.cluster.local⏎Address: 10.244.0.3

- cause: peer-unreachable
  means: a rank cannot reach the one that gathers the process group
  seen_in: [log]
  hint: true
  says: 'RuntimeError: (Connection (reset by peer|refused|timed out)|No route to host|Name or service not known)|ValueError: host not found'
  given: init_process_group|TCPStore|_rendezvous_handler|host not found
  examples: |
    File "torch/distributed/rendezvous.py", line 172, in _env_rendezvous_handler⏎RuntimeError: Connection refused
    ValueError: host not found: Name or service not known
  harmless: |
    RuntimeError: Connection refused
