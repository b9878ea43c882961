kind: JobKind
describes: {apiVersion: jobset.x-k8s.io/v1alpha2, kind: JobSet, short_names: js}
roles:
  at: spec.replicatedJobs
  name: name
  template: template.spec.template
  replicas: [template.spec.completions, template.spec.parallelism]
  groups: replicas
pods:
  job_label: jobset.sigs.k8s.io/jobset-name
  role_label: jobset.sigs.k8s.io/replicatedjob-name
  group_label: jobset.sigs.k8s.io/job-index
  index_label: batch.kubernetes.io/job-completion-index
  unindexed_if: role.template.spec.completionMode=NonIndexed
  start_in_stages_if:
    - role.dependsOn
    - spec.startupPolicy.startupPolicyOrder=InOrder
    - role.template.spec.parallelism<role.template.spec.completions
    - not role.template.spec.parallelism and role.template.spec.completions and role.template.spec.completions!=1
  restart_together_if: spec.failurePolicy
  longest_name: "{job}-{role}-{group}-{index}-abcde"
status:
  states: {Restarting: RestartingJobSet, Succeeded: Completed, Failed: Failed, Suspended: Suspended}
success:
  leads_if: role.name=spec.successPolicy.targetReplicatedJobs
  unknown_if: [spec.successPolicy.operator=Any, role.template.spec.successPolicy]
failure:
  final_if: role.template.spec.backoffLimit=0 and not role.template.spec.podFailurePolicy and not spec.failurePolicy
policy:
  suspend: spec.suspend
  ttl: spec.ttlSecondsAfterFinished
  # A restart deletes every Job with its pods, and so does the end for those that still run.
  removes_pods_if: true
  managed_by: spec.managedBy
  own_manager: jobset.sigs.k8s.io/jobset-controller
operator:
  release: jobset@v0.12.0
  creates: jobs.batch
  child_name: "{job}-{role}-0"
  # Kubernetes' Job controller looks at its pods' changes once a second.
  lag: 1.2
  smallest_spec:
    replicatedJobs: [{name: node, template: {spec: {template: {spec: {containers: [{name: node, image: localhost/never-run}]}}}}}]
  is_known_to_kueue: true
  event_reasons: [AllJobsCompleted, FailedJobs, ReachedMaxRestarts, SuspendedJobs, ResumeJobs, JobCreationFailed]
  rejection_reasons: JobCreationFailed
  manifests_folder: config/default
fit:
  queueing: spec.managedBy
  supporting_roles: [launcher, driver, ps, dataset-initializer, model-initializer]
# It names each Job after its place, and lets the API server refuse a second one.
skip_invariants: [nothing-is-created-twice]
vary:
  role.template.spec.backoffLimit: {odds: 1, values: [0]}
  spec.failurePolicy.maxRestarts: {odds: 0.5, values: [1, 2]}
  spec.ttlSecondsAfterFinished: {odds: 0.15, values: [0, 1, 2]}
  spec.suspend: {odds: 0.1, values: [true]}
