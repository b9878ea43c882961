# This is Training Operator's MPIJob. MPI Operator's is in mpijob-v2beta1.yaml.
kind: JobKind
describes: {apiVersion: kubeflow.org/v1, kind: MPIJob}
like: training-operator
roles: {at: spec.mpiReplicaSpecs, names: [Launcher, Worker], required: Launcher, default_replicas: {Worker: 0}}
pods: {needs_index: false, have_services: false}
success: {leaders: Launcher}
operator:
  # Kueue manages only MPI Operator's MPIJob.
  is_known_to_kueue: false
  injected_images:
    - name: ghcr.io/kubeflow/training-v1/kubectl-delivery:latest
      flag: --mpi-kubectl-delivery-image
      operators: training-operator
      substitute: builtin:kubectl-delivery
  smallest_spec:
    mpiReplicaSpecs:
      Launcher: {replicas: 1, template: {spec: {containers: [{name: main, image: localhost/never-run}]}}}
fit: {processes: spec.slotsPerWorker}
mistakes:
  - {when: role.name=launcher and role.replicas and role.replicas!=1, at: role.replicas, say: there should be one launcher}
