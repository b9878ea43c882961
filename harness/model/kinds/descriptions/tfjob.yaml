kind: JobKind
describes: {apiVersion: kubeflow.org/v1, kind: TFJob}
like: training-operator
module: tfjob
framework: TensorFlow
roles: {at: spec.tfReplicaSpecs, names: [Chief, Evaluator, Master, PS, Worker], main_container: tensorflow}
success: {leaders: [Chief, Master], first_is_enough_if: spec.successPolicy!=AllWorkers}
failure:
  final_if:
    - role.restartPolicy=Never and role.name!=worker
    - role.restartPolicy=Never and not spec.enableDynamicWorker
    - role.restartPolicy=ExitCode and exit_code<128
operator:
  generated_variables: TF_CONFIG
  rejection_reasons: [FailedValidation, InvalidTFJobSpec]
  smallest_spec:
    tfReplicaSpecs:
      Worker: {replicas: 1, template: {spec: {containers: [{name: tensorflow, image: localhost/never-run}]}}}
vary:
  spec.successPolicy: [AllWorkers]
  spec.enableDynamicWorker: [true]
choices:
  spec.successPolicy: ["", AllWorkers]
