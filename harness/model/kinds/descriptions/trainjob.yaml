kind: JobKind
describes: {apiVersion: trainer.kubeflow.org/v1alpha1, kind: TrainJob}
module: trainjob
roles:
  at: spec.trainer
  only: node
  replicas: numNodes
  template: null
  # Kubeflow's own runtimes have these replicated jobs.
  names: [node, launcher, dataset-initializer, model-initializer]
  main_container: node
pods:
  job_label: jobset.sigs.k8s.io/jobset-name
  role_label: jobset.sigs.k8s.io/replicatedjob-name
  group_label: jobset.sigs.k8s.io/job-index
  index_label: batch.kubernetes.io/job-completion-index
  # Only the runtime knows these two, and an MPI runtime counts its launcher as a node.
  start_in_stages_if: true
  restart_together_if: true
  longest_name: "{job}-{role}-{group}-{index}-abcde"
status:
  states: {Succeeded: Complete, Failed: Failed, Suspended: Suspended}
success: {unknown_if: true}
policy:
  suspend: spec.suspend
  deadline: spec.activeDeadlineSeconds
  managed_by: spec.managedBy
  own_manager: trainer.kubeflow.org/trainjob-controller
operator:
  release: kubeflow@v2.3.0
  creates: jobsets.jobset.x-k8s.io
  child_name: "{job}"
  builds_on: JobSet
  # Kubernetes' Job controller looks at its pods' changes once a second.
  lag: 1.2
  # The webhook's answer that there is no such runtime shows that it is up.
  smallest_spec: {runtimeRef: {name: tfjob-harness-readiness}}
  is_known_to_kueue: true
  event_reasons: TrainJobResourcesCreationFailed
  rejection_reasons: TrainJobResourcesCreationFailed
  # The API server asks Trainer's webhook and Kueue's at once, and gives the refusal that comes first.
  refusal_causes: [['(TrainingRuntime\S* \S+|: runtime ''\S+'') not found', runtime-missing]]
  manifests_folder: manifests/overlays/manager
  sibling_manifests: runtimes
  bundled_controllers: jobset
fit:
  processes:
    - spec.trainer.numProcPerNode
    - runtime.spec.mlPolicy.torch.numProcPerNode
    - runtime.spec.mlPolicy.mpi.numProcPerNode
    - runtime.spec.mlPolicy.flux.numProcPerNode
  automatic_processes: spec.trainer.numProcPerNode
  bounds: [runtime.spec.mlPolicy.torch.elasticPolicy.minNodes, runtime.spec.mlPolicy.torch.elasticPolicy.maxNodes]
  queueing: [spec.managedBy, runtime.spec.podGroupPolicy]
  resources: [resources, resourcesPerNode]
# JobSet names each Job after its place, and lets the API server refuse a second one.
skip_invariants: [nothing-is-created-twice]
vary:
  spec.activeDeadlineSeconds: {odds: 0.2, values: [4]}
  spec.suspend: {odds: 0.15, values: [true]}
  role.numNodes: {odds: 1, values: [1, 2]}
  runtime.spec.template.spec.failurePolicy:
    {odds: 0.4, values: [{maxRestarts: 1}, {maxRestarts: 2}, {maxRestarts: 1, restartStrategy: BlockingRecreate}]}
  runtime.spec.template.spec.successPolicy: {odds: 0.15, values: [{operator: Any}]}
  runtime.spec.template.spec.network: {odds: 0.15, values: [{enableDNSHostnames: false}, {subdomain: ranks}]}
  runtime.spec.template.spec.ttlSecondsAfterFinished: {odds: 0.1, values: [0, 2]}
choices:
  spec.managedBy: [trainer.kubeflow.org/trainjob-controller, kueue.x-k8s.io/multikueue]
  spec.runtimeRef.apiGroup: trainer.kubeflow.org
  spec.runtimeRef.kind: [ClusterTrainingRuntime, TrainingRuntime]
mistakes:
  - {when: role.numNodes=0, at: role.numNodes, say: "numNodes: Trainer accepts 0, and then runs nothing; give at least 1"}
