# This is MPI Operator's MPIJob. Its launcher is a Job, and its workers are plain pods.
kind: JobKind
describes: {apiVersion: kubeflow.org/v2beta1, kind: MPIJob}
roles:
  at: spec.mpiReplicaSpecs
  names: [Launcher, Worker]
  required: Launcher
  default_replicas: {Worker: 0}
  scales_if: true
pods:
  job_label: training.kubeflow.org/job-name
  role_label: training.kubeflow.org/job-role
  # The label of the index is one higher where the launcher runs a rank.
  index_in_name: true
  start_in_stages_if: spec.launcherCreationPolicy=WaitForWorkersReady
  train_together: true
  # The launcher's host name is as long as that of worker 0.
  longest_name: "{job}-worker-{index}"
status:
  states: {Created: Created, Running: Running, Succeeded: Succeeded, Failed: Failed, Suspended: Suspended}
  counts: status.replicaStatuses
  has_completion_time: true
success: {leaders: Launcher}
failure: {final_if: role.name=launcher and spec.runPolicy.backoffLimit=0}
policy:
  suspend: spec.runPolicy.suspend
  deadline: spec.runPolicy.activeDeadlineSeconds
  backoff_limit: spec.runPolicy.backoffLimit
  clean_up: spec.runPolicy.cleanPodPolicy
  clean_up_spares: Launcher
  # The TTL is the launcher's, and leaves the MPIJob. A launcher that runs out of retries loses its pod too.
  removes_pods_if: true
  managed_by: spec.runPolicy.managedBy
  own_manager: kubeflow.org/mpi-operator
operator:
  release: mpi-operator@v0.8.0
  creates: jobs.batch
  child_name: "{job}-launcher"
  # Kubernetes' Job controller looks at its pods' changes once a second.
  lag: 1.2
  smallest_spec:
    mpiReplicaSpecs:
      Launcher: {replicas: 1, template: {spec: {containers: [{name: main, image: localhost/never-run}]}}}
  is_known_to_kueue: true
  event_reasons: [MPIJobCreated, MPIJobRunning, MPIJobSucceeded, MPIJobFailed, MPIJobSuspended, MPIJobResumed, MPIJobEvicted]
  rejection_reasons: ValidationError
  manifests_folder: manifests/overlays/standalone
fit:
  processes: spec.slotsPerWorker
  gang: spec.runPolicy.schedulingPolicy.minAvailable
  queueing: [spec.runPolicy.schedulingPolicy, spec.runPolicy.managedBy]
  supporting_roles: [launcher]
  dropped_on_resize: spec.runPolicy.schedulingPolicy.minResources
# It names each object after the job, and lets the API server refuse a second one.
skip_invariants: [nothing-is-created-twice]
vary:
  role.restartPolicy: {odds: 0.8, values: [Never]}
  spec.runPolicy.cleanPodPolicy: {odds: 0.6, values: [All, Running]}
  spec.runPolicy.backoffLimit: {odds: 1, values: [0]}
  spec.runPolicy.activeDeadlineSeconds: {odds: 0.05, values: [3]}
  spec.runPolicy.suspend: {odds: 0.1, values: [true]}
mistakes:
  - {when: role.name=launcher and role.replicas and role.replicas!=1, at: role.replicas, say: there should be one launcher}
  - {when: role.name=worker and role.replicas<1, at: role.replicas, say: there should be a worker; or leave the role out}
  - when: role.restartPolicy and role.restartPolicy!=Never and role.restartPolicy!=OnFailure
    at: role.restartPolicy
    say: MPI Operator takes only Never or OnFailure
choices:
  spec.runPolicy.cleanPodPolicy: [All, None, Running]
