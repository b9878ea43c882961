kind: JobKind
describes: {apiVersion: kubeflow.org/v1, kind: PaddleJob}
like: training-operator
roles: {at: spec.paddleReplicaSpecs, names: [Master, Worker], main_container: paddle, defaults: {restartPolicy: OnFailure}}
success: {leaders: Master}
operator:
  smallest_spec:
    paddleReplicaSpecs:
      Worker: {replicas: 1, template: {spec: {containers: [{name: paddle, image: localhost/never-run}]}}}
