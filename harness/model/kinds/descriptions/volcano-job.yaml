kind: JobKind
describes: {apiVersion: batch.volcano.sh/v1alpha1, kind: Job, short_names: [vcjob, vj]}
roles: {at: spec.tasks, name: name, scales_if: true}
pods:
  job_label: volcano.sh/job-name
  role_label: volcano.sh/task-spec
  index_in_name: true
  start_in_stages_if: role.dependsOn
  restart_together_if: [spec.policies, role.policies]
  longest_name: "{job}-{role}-{index}"
status:
  phase: status.state.phase
  states: {Running: Running, Restarting: Restarting, Succeeded: Completed, Failed: [Failed, Aborted, Terminated]}
success:
  leads_if: role.policies.action=CompleteJob
  # With these, a job can complete though some of its pods have not succeeded.
  unknown_if: [spec.minAvailable, spec.minSuccess, spec.policies, role.policies]
policy:
  ttl: spec.ttlSecondsAfterFinished
  # A restart deletes every pod, and the end deletes those that still run.
  removes_pods_if: true
operator:
  release: volcano@v1.15.1
  smallest_spec:
    tasks: [{name: main, replicas: 1, template: {spec: {restartPolicy: Never, containers: [{name: main, image: localhost/never-run}]}}}]
  event_reasons: [CommandIssued, ExecuteAction, PluginError, PodGroupPending]
fit:
  gang: [spec.minAvailable, spec.minSuccess]
  role_bounds: minAvailable
  queueing: [spec.queue, spec.priorityClassName, spec.networkTopology]
  supporting_roles: [launcher, mpimaster, ps]
# It names each pod after its place, and lets the API server refuse a second one.
skip_invariants: [nothing-is-created-twice]
vary:
  spec.policies: [[{event: PodFailed, action: RestartJob}], [{event: PodEvicted, action: RestartJob}]]
  spec.ttlSecondsAfterFinished: {odds: 0.15, values: [0, 1, 2]}
