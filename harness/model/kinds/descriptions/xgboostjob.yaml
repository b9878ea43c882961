kind: JobKind
describes: {apiVersion: kubeflow.org/v1, kind: XGBoostJob}
like: training-operator
roles: {at: spec.xgbReplicaSpecs, names: [Master, Worker], required: Master, main_container: xgboost}
success: {leaders: Master}
operator:
  smallest_spec:
    xgbReplicaSpecs:
      Master: {replicas: 1, template: {spec: {containers: [{name: xgboost, image: localhost/never-run}]}}}
mistakes:
  - {when: role.name=master and role.replicas!=1, at: role, say: "Master should have `replicas: 1`"}
