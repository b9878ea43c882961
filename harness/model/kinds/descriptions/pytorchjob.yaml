kind: JobKind
describes: {apiVersion: kubeflow.org/v1, kind: PyTorchJob}
like: training-operator
module: pytorchjob
framework: PyTorch
roles: {at: spec.pytorchReplicaSpecs, names: [Master, Worker], main_container: pytorch, defaults: {restartPolicy: OnFailure}}
success: {leaders: Master, any_is_enough_if: spec.elasticPolicy}
operator:
  # Each worker's init container waits until the master's name resolves.
  peer_wait: {container: init-pytorch, peer: master-0, says: waiting for master, interval: 2}
  injected_images:
    - name: alpine:3.10
      flag: --pytorch-init-container-image
      operators: [training-operator, reference-operator]
      substitute: builtin:nslookup
      when: spec.pytorchReplicaSpecs.Master and spec.pytorchReplicaSpecs.Worker
  smallest_spec:
    pytorchReplicaSpecs:
      Worker: {replicas: 1, template: {spec: {containers: [{name: pytorch, image: localhost/never-run}]}}}
fit:
  processes: [spec.nprocPerNode, spec.elasticPolicy.nProcPerNode]
  automatic_processes: spec.nprocPerNode
  text_keys: nprocPerNode
vary:
  spec.elasticPolicy: [{minReplicas: 1, maxReplicas: 3}]
mistakes:
  - {when: role.name=master and role.replicas!=1, at: role, say: "Master should have `replicas: 1`"}
  - {when: role.name=worker and role.replicas<1, at: role.replicas, say: there should be a worker; or leave the role out}
  - when: spec.elasticPolicy and not spec.pytorchReplicaSpecs.Worker
    at: spec.elasticPolicy
    say: an elastic job needs the role Worker
  - when: spec.elasticPolicy.nProcPerNode and spec.nprocPerNode
    at: spec.elasticPolicy.nProcPerNode
    say: this is the old name of spec.nprocPerNode; give only that
