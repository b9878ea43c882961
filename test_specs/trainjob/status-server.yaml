kind: Test
name: trainjob-is-told-where-to-report-its-progress
tags: [plugins, operator]
variables: {policy: {torch: {}}, pod_group: {}, resources: {}}
operator: {args: [--feature-gates=TrainJobStatus=true]}
job: jobs/suspended.yaml
manifests: [runtimes/furnished.yaml]
steps:
  - wait: {job: {status: {jobsStatus: [{name: node, suspended: 1}, {name: exporter, suspended: 2}]}}}
x-told: &told
  env:
    - {name: KUBEFLOW_TRAINER_SERVER_URL, value: {$regex: '^https://.*\.svc:\d+/.*/${{namespace}}/trainjobs/${{job}}/status$'}}
    - {name: KUBEFLOW_TRAINER_SERVER_CA_CERT, value: /var/run/secrets/kubeflow/trainer/ca.crt}
    - {name: KUBEFLOW_TRAINER_SERVER_TOKEN}
  volumeMounts: [{mountPath: /var/run/secrets/kubeflow/trainer, readOnly: true}]
expect:
  outcome: Unfinished
  objects:
    - object: configmap/${{job}}-tls-config
      match: {metadata: {ownerReferences: [{kind: TrainJob, controller: true}]}, data: {ca.crt: {$regex: BEGIN CERTIFICATE}}}
    - object: job.batch/${{job}}-node-0
      match:
        spec:
          template:
            spec:
              containers: [{<<: *told, name: node}, {<<: *told, name: sidecar}]
              volumes:
                - {name: initializer}
                - projected:
                    sources:
                      - serviceAccountToken: {audience: {$regex: "/${{namespace}}/trainjobs/${{job}}/"}}
                      - configMap: {name: "${{job}}-tls-config"}
    - {object: "job.batch/${{job}}-exporter-0", match: {spec: {template: {spec: {volumes: null, containers: [{env: null}]}}}}}
