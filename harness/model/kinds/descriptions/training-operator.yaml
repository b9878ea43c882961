# The kinds of Kubeflow's Training Operator share this. It is not a kind by itself.
kind: JobKind
module: training-operator
roles:
  defaults: {restartPolicy: Never}
  scales_if: true
pods:
  role_label: training.kubeflow.org/replica-type
  index_label: training.kubeflow.org/replica-index
  needs_index: true
  train_together: true
  have_services: true
  longest_name: "{job}-{role}-{index}"
status:
  states:
    {Created: Created, Running: Running, Restarting: Restarting, Succeeded: Succeeded, Failed: Failed, Suspended: Suspended}
  counts: status.replicaStatuses
  has_completion_time: true
success: {otherwise: Worker}
failure:
  # A code from 128 up means that a signal ended the container.
  final_if: [role.restartPolicy=Never, role.restartPolicy=ExitCode and exit_code<128]
  otherwise_retried: true
policy:
  suspend: spec.runPolicy.suspend
  deadline: spec.runPolicy.activeDeadlineSeconds
  ttl: spec.runPolicy.ttlSecondsAfterFinished
  backoff_limit: spec.runPolicy.backoffLimit
  clean_up: spec.runPolicy.cleanPodPolicy
  managed_by: spec.runPolicy.managedBy
  own_manager: kubeflow.org/training-operator
operator:
  release: kubeflow@v1.9.4
  is_known_to_kueue: true
  rejection_reasons: FailedValidation
  event_reasons: [ExitedWithCode, SetPodTemplateRestartPolicy, SetPodTemplateSchedulerName]
  manifests_folder: manifests/overlays/standalone
fit:
  bounds: [spec.elasticPolicy.minReplicas, spec.elasticPolicy.maxReplicas]
  gang: spec.runPolicy.schedulingPolicy.minAvailable
  queueing: [spec.runPolicy.schedulingPolicy, spec.runPolicy.managedBy, spec.elasticPolicy.metrics]
  supporting_roles: [evaluator, launcher, ps]
  # Without it, the operator adds up what the pods request.
  dropped_on_resize: spec.runPolicy.schedulingPolicy.minResources
vary:
  role.restartPolicy: {odds: 1, values: [Never, Never, ExitCode, ExitCode, OnFailure]}
  spec.runPolicy.cleanPodPolicy: {odds: 0.6, values: [All, All, Running]}
  spec.runPolicy.backoffLimit: {odds: 0.35, values: [0, 0, 1, 2]}
  spec.runPolicy.ttlSecondsAfterFinished: {odds: 0.15, values: [0, 3]}
  spec.runPolicy.activeDeadlineSeconds: {odds: 0.07, values: [3]}
  spec.runPolicy.suspend: {odds: 0.05, values: [true]}
choices:
  role.restartPolicy: [Always, ExitCode, Never, OnFailure]
  spec.runPolicy.cleanPodPolicy: [All, None, Running]
  spec.runPolicy.managedBy: [kubeflow.org/training-operator, kueue.x-k8s.io/multikueue]
