# Libraries abort on many errors, a lost peer among them, so every other rule comes first.
- cause: native-crash
  means: native code gave up, with SIGABRT, an abort
  seen_in: [log]
  hint: true
  says: |
    Aborted\s*\(core dumped|Fatal Python error: Aborted|(signal|received|with) \W?SIGABRT|SIGABRT received|\(SIGABRT\)|<Signals\.SIGABRT|signal:? (6 \()?Aborted|(exit\s?code|return code)[ :=]*(-6|134)\b
    double free or corruption|free\(\): (invalid (pointer|size|next)|double free)|corrupted (size vs|double-linked)|malloc\(\): (corrupted|invalid|unaligned)|munmap_chunk\(\): invalid
  # These say more than the abort that follows them.
  refuted_by: CUDA error|device-side assert
  remedy: Read the `what():` or `Check failed` line before the abort. With PYTHONFAULTHANDLER=1, a Python program says which library it was in; try another version of that.
  examples: |
    terminate called without an active exception⏎Aborted (core dumped)
    free(): invalid pointer

- cause: container-cannot-start
  means: the container's script calls a program that the image lacks
  seen_in: [log]
  hint: true
  says: '\b(torchrun|deepspeed|accelerate|python3?|mpirun|horovodrun|ray|tune|pip): (command )?not found'
  cleared_by_training: true
  remedy: Install it in the image, or put its folder on the PATH of the container's shell.
  details:
    '(\w+): (?:command )?not found': 'The shell finds no \1.'
  examples: |
    bash: line 1: torchrun: command not found

- cause: health-check-failed
  means: the kubelet restarts a container whose probe fails
  seen_in: [status]
  hint: true
  says: failed (liveness|startup) probe, will be restarted|FailedPostStartHook
  examples: |
    Normal Killing kubelet Container ray-worker failed liveness probe, will be restarted
