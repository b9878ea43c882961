# These come before the rules about peers, since the other ranks then lose the one that crashed.
- cause: native-crash
  means: the program crashed in native code, with SIGSEGV, a segmentation fault
  seen_in: [log]
  hint: true
  says: |
    Segmentation fault|Segfault encountered|SIGSEGV (received|\(@)|(signal|received|with) \W?SIGSEGV|Signal 11 \(SIGSEGV|\bsegfault at \w+ ip|<Signals\.SIGSEGV
    (exit\s?code|return code|exit status)[ :=]*(-11|139)\b|non-zero (exit )?status 245\b
  # Go prints the signal of a panic, and Ray lists it among its guesses.
  unless: \[signal SIG|potential root causes
  examples: |
    /bin/sh: line 1:    7 Segmentation fault      (core dumped) python train.py
    failed (exitcode: -11) local_rank: 1 (pid: 71) of binary: python⏎RuntimeError: [gloo/transport/tcp/pair.cc:534] Connection closed by peer
  harmless: |
    There are some potential root causes. (3) The worker is crashed unexpectedly due to SIGSEGV or other unexpected errors.

- cause: native-crash
  means: the program crashed in native code, with SIGILL, an illegal instruction
  seen_in: [log]
  hint: true
  says: Illegal instruction( \(core|\s*$)|(signal|received|with) \W?SIGILL|\(SIGILL\)|<Signals\.SIGILL|(exit\s?code|return code)[ :=]*(-4|132)\b
  unless: CUDA|Xid
  remedy: A library was built for CPU instructions that this node lacks, such as AVX-512. Rebuild it for this CPU, or use other nodes.
  examples: |
    Fatal Python error: Illegal instruction

- cause: native-crash
  means: the program crashed in native code, with SIGFPE, an arithmetic error
  seen_in: [log]
  hint: true
  says: Floating.point exception(\s*\(core|\s*$|:)|(signal|received|with) \W?SIGFPE|\(SIGFPE\)|<Signals\.SIGFPE|(exit\s?code|return code)[ :=]*(-8|136)\b
  unless: \[signal SIG
  examples: |
    traceback : Signal 8 (SIGFPE) received by PID 71
