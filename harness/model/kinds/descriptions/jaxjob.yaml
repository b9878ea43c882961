kind: JobKind
describes: {apiVersion: kubeflow.org/v1, kind: JAXJob}
like: training-operator
roles: {at: spec.jaxReplicaSpecs, names: Worker, main_container: jax}
operator:
  smallest_spec:
    jaxReplicaSpecs:
      Worker: {replicas: 1, template: {spec: {containers: [{name: jax, image: localhost/never-run}]}}}
