- cause: operator-crash
  means: the operator panicked
  seen_in: [operator]
  says: |
    Observed a panic|^\W*panic: |\b(panic: runtime error|runtime error: (invalid memory|index out))|\[signal SIG(SEGV|BUS)\W.*pc=0x
    fatal error: (concurrent map|all goroutines|stack overflow)
    ^\s*github\.com/kubeflow/(tf-operator|training-operator|trainer|common)/\S+\(0x[0-9a-f]+
  unless: 'panic: test timed out'
  # Other programs around a cluster are written in Go too.
  refuted_by: ^\s*(k8s\.io/(kubectl|kubernetes)|helm\.sh|sigs\.k8s\.io/(kind|kustomize)|github\.com/(hashicorp|containerd|docker|ksonnet))/
  details:
    '': This is a bug in the operator, so use a build that mends it, or delete the object that sets it off.
  examples: |
    panic: runtime error: index out of range [0] with length 0⏎goroutine 311 [running]:⏎github.com/kubeflow/training-operator/pkg/core.x()
    INFO Observed a panic in reconciler: assignment to entry in nil map {"controller": "tfjob-controller"}
    fatal error: concurrent map writes
    github.com/kubeflow/common/pkg/controller.v1/common.(*JobController).ReconcileJobs(0xc000412000, 0x0)
  harmless: |
    panic: runtime error: slice bounds out of range⏎goroutine 1 [running]:⏎helm.sh/helm/v3/pkg/action.(*Install).Run()
    panic: test timed out after 30m0s

- cause: operator-crash
  means: the operator was given a flag that it does not take
  seen_in: [operator]
  says: |
    flag provided but not defined|flag needs an argument: |bad flag syntax: |invalid argument \S+ for .* flag: |invalid (boolean )?value \S+ for (flag )?-\w
    unknown (shorthand )?flag: |\bflag redefined: 
  given: Usage of \S*(manager|operator|controller)|(training|tf|mpi|pytorch|trainer|jobset)-(operator|controller)|zap-|leader-elect
  remedy: Use manifests and an image of the same version.
  details:
    '(?:not defined|unknown flag): (-[\w.-]+)': 'This build has no flag \1.'
  examples: |
    flag provided but not defined: -enable-scheme⏎Usage of /manager:
    Error: unknown flag: --threadiness⏎Back-off restarting training-operator
  harmless: |
    error: unknown flag: --dry-rn⏎See 'kubectl apply --help' for usage.

- cause: operator-crash
  means: the operator's process keeps ending
  seen_in: [operator]
  says: \b(training|tf|tf-job|tfjob|trainer|pytorch|mpi|xgboost|mxnet|jobset)-(operator|controller)\S* \d+/\d+ (CrashLoopBackOff|Error|OOMKilled)
  examples: |
    kubeflow   training-operator-6d9f7-abcde   0/1   CrashLoopBackOff   6 (41s ago)   9m
    kubeflow   pytorch-operator-6d9f7-abcde   0/1   Error   2   9m
  harmless: |
    kubeflow   training-operator-6d9f7-abcde   1/1   Running   0   9m

- cause: operator-crash
  means: the operator gave up and exited
  seen_in: [operator]
  hint: true
  says: |
    leader\s?election lost|problem running manager|unable to (start manager|create controller|set up (cert|webhook))|could not (run manager|create controller)|failed to wait for \S+ caches to sync
    restarting failed container\W+((training|tf-job|mpi|kuberay)-operator|manager in pod \S*(kueue|jobset|trainer)-controller)
  remedies:
    in pod \S*(kueue|jobset|trainer|mpi|kuberay)-: Read the log of that pod's last crash, with `kubectl logs --previous`.
  examples: |
    {"level":"fatal","msg":"leader election lost"}
    Back-off restarting failed container training-operator in pod training-operator-6d9f7-abcde
    Back-off restarting failed container manager in pod jobset-controller-manager-6d9f7-abcde
