kind: Test
name: trainjob-mpi-lists-its-hosts-${{case}}
tags: [plugins, mpi]
variables: {pod_group: {}}
x-plain: &plain {mpi: {}, network: {}, trainer: {numNodes: 2}, nodes: 2, slots: 1}
parameters:
  - {<<: *plain, case: without-the-launcher, file: "${{job}}-node-0-0.${{job}} slots=1\n${{job}}-node-0-1.${{job}} slots=1\n"}
  - <<: *plain
    case: with-the-launcher
    mpi: {runLauncherAsNode: true}
    trainer: {numNodes: 3}
    file: "${{job}}-launcher-0-0.${{job}} slots=1\n${{job}}-node-0-0.${{job}} slots=1\n${{job}}-node-0-1.${{job}} slots=1\n"
  - <<: *plain
    case: with-a-node-beside-a-lone-launcher
    mpi: {runLauncherAsNode: true}
    trainer: {numNodes: 1}
    nodes: 1
    file: "${{job}}-launcher-0-0.${{job}} slots=1\n${{job}}-node-0-0.${{job}} slots=1\n"
  - {<<: *plain, case: in-the-runtimes-subdomain, network: {subdomain: ranks}, trainer: {}, nodes: 1, file: "${{job}}-node-0-0.ranks slots=1\n"}
  - {<<: *plain, case: with-the-runtimes-slots, mpi: {numProcPerNode: 3}, trainer: {}, nodes: 1, slots: 3, file: &three "${{job}}-node-0-0.${{job}} slots=3\n"}
  - {<<: *plain, case: with-its-own-slots, mpi: {numProcPerNode: 2}, trainer: {numProcPerNode: 3}, nodes: 1, slots: 3, file: *three}
  - {<<: *plain, case: with-a-slot-for-each-gpu, trainer: {resourcesPerNode: {limits: {nvidia.com/gpu: 3}}}, nodes: 1, slots: 3, file: *three}
  - <<: *plain
    case: with-the-runtimes-slots-over-gpus
    mpi: {numProcPerNode: 3}
    trainer: {resourcesPerNode: {limits: {nvidia.com/gpu: 8}}}
    nodes: 1
    slots: 3
    file: *three
  - <<: *plain
    case: with-its-one-slot-over-gpus
    trainer: {numProcPerNode: 1, resourcesPerNode: {limits: {nvidia.com/gpu: 8}}}
    nodes: 1
    file: "${{job}}-node-0-0.${{job}} slots=1\n"
job: jobs/suspended.yaml
manifests: [runtimes/mpi.yaml]
patch: {spec: {trainer: "${{trainer}}"}}
steps:
  - wait: {job: {status: {jobsStatus: [{name: node, suspended: 1}, {name: launcher, suspended: 1}]}}}
expect:
  outcome: Unfinished
  objects:
    - {object: "configmap/${{job}}-mpi-hostfile", match: {data: {hostfile: "${{file}}"}}}
    - {object: "job.batch/${{job}}-node-0", match: {spec: {parallelism: "${{nodes}}", completions: "${{nodes}}"}}}
    - object: job.batch/${{job}}-launcher-0
      match:
        spec:
          parallelism: 1
          template: {spec: {containers: [{env: [{name: OMPI_MCA_orte_set_default_slots, value: "${{slots}}"}]}]}}
---
kind: Test
name: trainjob-mpi-${{case}}-gets-its-keys-and-overrides
tags: [plugins, mpi, overrides]
variables: {pod_group: {}, network: {}}
parameters:
  - {case: with-a-plain-launcher, mpi: {}, keys_at: /root/.ssh, node_cpu: 10m, node_env: null}
  - case: with-its-launcher-as-a-node
    mpi: {runLauncherAsNode: true, sshAuthMountPath: /home/me/.ssh}
    keys_at: /home/me/.ssh
    node_cpu: 20m
    node_env: {$exactly: [{name: RATE, value: "0.1"}]}
job: jobs/suspended.yaml
manifests: [runtimes/mpi.yaml]
patch:
  spec:
    trainer: {numNodes: 2, command: [mpirun, train], args: [fast], env: [{name: RATE, value: "0.1"}], resourcesPerNode: {requests: {cpu: 20m}}}
steps:
  - wait: {job: {status: {jobsStatus: [{name: node, suspended: 1}, {name: launcher, suspended: 1}]}}}
x-owned: &owned {ownerReferences: [{kind: TrainJob, name: "${{job}}", controller: true, blockOwnerDeletion: true}]}
x-sidecar: &sidecar {name: sidecar, env: null, volumeMounts: null}
x-keys: &keys
  name: mpi-ssh-auth
  secret:
    secretName: ${{job}}-mpi-ssh-auth
    defaultMode: 0400
    items:
      - {key: ssh-privatekey, path: id_rsa, mode: 0640}
      - {key: ssh-publickey, path: id_rsa.pub, mode: 0644}
      - {key: ssh-publickey, path: authorized_keys, mode: 0644}
expect:
  outcome: Unfinished
  objects:
    - object: secret/${{job}}-mpi-ssh-auth
      match:
        metadata: *owned
        type: kubernetes.io/ssh-auth
        immutable: true
        data: {ssh-privatekey: {$regex: .}, ssh-publickey: {$regex: .}}
    - {object: "configmap/${{job}}-mpi-hostfile", match: {metadata: *owned}}
    - object: job.batch/${{job}}-launcher-0
      match:
        spec:
          template:
            spec:
              volumes:
                - {name: scratch}
                - *keys
                - {name: mpi-hostfile, configMap: {name: "${{job}}-mpi-hostfile", items: [{key: hostfile, path: hostfile, mode: 0444}]}}
              containers:
                - *sidecar
                - name: node
                  command: {$exactly: [mpirun, train]}
                  args: [fast]
                  resources: {requests: {cpu: 20m, memory: 16Mi}}
                  env:
                    - {name: RATE, value: "0.1"}
                    - {name: OMPI_MCA_orte_default_hostfile, value: /etc/mpi/hostfile}
                    - {name: OMPI_MCA_orte_keep_fqdn_hostnames, value: "true"}
                    - {name: OMPI_MCA_plm_rsh_args, value: -o ConnectionAttempts=10}
                  volumeMounts:
                    - {name: scratch}
                    - {name: mpi-ssh-auth, mountPath: "${{keys_at}}"}
                    - {name: mpi-hostfile, mountPath: /etc/mpi}
    - object: job.batch/${{job}}-node-0
      match:
        spec:
          template:
            spec:
              volumes: [{name: scratch}, *keys]
              containers:
                - *sidecar
                - name: node
                  command: {$exactly: [sshd]}
                  args: null
                  env: ${{node_env}}
                  resources: {requests: {cpu: "${{node_cpu}}", memory: 16Mi}}
                  volumeMounts: {$exactly: [{name: scratch, mountPath: /scratch}, {name: mpi-ssh-auth, mountPath: "${{keys_at}}"}]}
---
kind: Test
name: trainjob-${{plugin}}-makes-its-${{kind}}-again
tags: [plugins]
variables: {mpi: {}, network: {}, policy: {flux: {}}, pod_group: {}, resources: {}}
parameters:
  - {plugin: mpi, runtime: mpi, kind: configmap, suffix: -mpi-hostfile}
  - {plugin: mpi, runtime: mpi, kind: secret, suffix: -mpi-ssh-auth}
  - {plugin: mpi, runtime: mpi, kind: jobset, suffix: ""}
  - {plugin: flux, runtime: furnished, kind: configmap, suffix: -flux-entrypoint}
  - {plugin: flux, runtime: furnished, kind: secret, suffix: -flux-curve}
job: jobs/suspended.yaml
manifests: ["runtimes/${{runtime}}.yaml"]
patch: {spec: {trainer: {numNodes: 1}}}
steps:
  - wait: {job: {status: {jobsStatus: [{name: node, suspended: 1}]}}}
  - delete: {object: "${{kind}}/${{job}}${{suffix}}"}
  - {wait: {object: "${{kind}}/${{job}}${{suffix}}"}, within: 90}
expect: {outcome: Unfinished}
---
kind: Test
name: trainjob-mpi-lists-every-pod-of-every-node-job-and-no-other
tags: [plugins, mpi]
job: jobs/suspended.yaml
x-pod: &pod {spec: {schedulerName: nobody, containers: [{name: node, image: "builtin:probe"}]}}
x-passed-on: &passed-on
  ttlSecondsAfterFinished: 600
  failurePolicy: {maxRestarts: 2}
  successPolicy: {operator: Any, targetReplicatedJobs: [launcher]}
  network: {publishNotReadyAddresses: false}
manifests:
  - apiVersion: trainer.kubeflow.org/v1alpha1
    kind: TrainingRuntime
    metadata: {name: probe}
    spec:
      mlPolicy: {mpi: {}}
      template:
        spec:
          <<: *passed-on
          replicatedJobs:
            - {name: exporter, template: {spec: {template: *pod}}}
            - {name: node, replicas: 2, template: {spec: {parallelism: 2, completions: 2, template: *pod}}}
            - {name: launcher, template: {spec: {template: *pod}}}
patch: {spec: {trainer: null}}
steps:
  - wait: {job: {status: {jobsStatus: [{name: node, suspended: 2}, {name: launcher, suspended: 1}]}}}
expect:
  outcome: Unfinished
  objects:
    - object: configmap/${{job}}-mpi-hostfile
      match:
        data:
          hostfile: |
            ${{job}}-node-0-0.${{job}} slots=1
            ${{job}}-node-0-1.${{job}} slots=1
            ${{job}}-node-1-0.${{job}} slots=1
            ${{job}}-node-1-1.${{job}} slots=1
    - {object: "jobset/${{job}}", match: {spec: *passed-on}}
    - {object: "job.batch/${{job}}-exporter-0", match: {spec: {template: {spec: {volumes: null}}}}}
