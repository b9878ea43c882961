- cause: rdma-memory-unavailable
  means: memory cannot be registered for RDMA
  seen_in: [log]
  says: |
    \bibv_(reg_(dmabuf_)?mr\w*|create_(cq|qp))\b.*(Cannot allocate memory|ENOMEM)|Call to ibv_reg_(dmabuf_)?mr\w* failed
    NET/OFI (CM: )?(Unable to|Could not|Couldn.t) register memory|fi_mr_reg\w*.*Cannot allocate memory|UCX ERROR.*(max locked memory|ulimit -l)|(error|failed).*RLIMIT_MEMLOCK
  unless: NCCL INFO
  remedies:
    Bad address|Invalid argument|type = 2: Load nvidia-peermem on the node, or turn GPUDirect off with NCCL_NET_GDR_LEVEL=LOC. Check too that the container has IPC_LOCK.
  examples: |
    misc/ibvwrap.cc:262 NCCL WARN Call to ibv_reg_mr_iova2 failed with error Cannot allocate memory⏎ncclSystemError: System call failed.
    NCCL WARN NET/OFI Unable to register memory (type = 1) for device 0. RC: -12, Error: Cannot allocate memory
    NCCL WARN NET/OFI Could not register memory on data rail 0 with flag 0
  harmless: |
    libibverbs: Warning: RLIMIT_MEMLOCK is 65536 bytes.
