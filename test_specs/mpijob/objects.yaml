kind: Test
name: mpijob-makes-objects-that-it-owns
tags: [objects, robust_controller]
played: true
job: jobs/probe.yaml
x-owned: &owned
  labels: {app: "${{job}}"}
  ownerReferences: &owners [{apiVersion: kubeflow.org/v2beta1, kind: MPIJob, name: "${{job}}", controller: true}]
x-labels: &labels {training.kubeflow.org/operator-name: mpi-operator, training.kubeflow.org/job-name: "${{job}}"}
steps:
  - wait: [{pods: [launcher-0, worker-0, worker-1]}, {condition: Created, match: {reason: MPIJobCreated}}]
expect:
  outcome: Unfinished
  objects:
    - job:
        spec: {slotsPerWorker: 1, mpiImplementation: OpenMPI, launcherCreationPolicy: AtStartup, sshAuthMountPath: /root/.ssh}
        status: {startTime: {$not: null}, completionTime: null}
    - {object: "configmap/${{job}}-config", match: {metadata: *owned}}
    - object: secret/${{job}}-ssh
      match: {metadata: *owned, type: kubernetes.io/ssh-auth, data: {ssh-privatekey: {$not: null}, ssh-publickey: {$not: null}}}
    - object: service/${{job}}
      match: {metadata: *owned, spec: {clusterIP: None, selector: {$exactly: *labels}}}
    - object: job.batch/${{job}}-launcher
      match: {metadata: *owned, spec: {backoffLimit: 6, activeDeadlineSeconds: null, ttlSecondsAfterFinished: null, suspend: false}}
    - replica: launcher-0
      match:
        metadata: {labels: {<<: *labels, training.kubeflow.org/job-role: launcher, training.kubeflow.org/replica-index: null}}
        spec: {hostname: "${{job}}-launcher", subdomain: "${{job}}", restartPolicy: OnFailure, dnsPolicy: ClusterFirst}
    - replica: worker-1
      match:
        metadata:
          name: ${{job}}-worker-1
          labels: {<<: *labels, training.kubeflow.org/job-role: worker, training.kubeflow.org/replica-index: 1}
          ownerReferences: *owners
        spec:
          hostname: ${{job}}-worker-1
          subdomain: ${{job}}
          restartPolicy: Never
          dnsPolicy: ClusterFirst
          dnsConfig: {searches: ["${{job}}.${{namespace}}.svc.cluster.local"]}
    - event: MPIJobCreated
---
kind: Test
name: mpijob-of-${{implementation}}-${{case}}
description: The launcher gets this implementation's host file and variables, and no other's.
tags: [hosts, variables]
x-implementations:
  - &open
    implementation: OpenMPI
    slots: " slots=3"
    others: ^(I_MPI|HYDRA)_
    env:
      - {name: OMPI_MCA_orte_default_hostfile, value: /etc/mpi/hostfile}
      - {name: OMPI_MCA_orte_keep_fqdn_hostnames, value: "true"}
      - {name: OMPI_MCA_orte_set_default_slots, value: "3"}
      - {name: OMPI_MCA_plm_rsh_args, value: -o ConnectionAttempts=10}
  - &intel
    implementation: Intel
    slots: ":3"
    others: ^(OMPI|HYDRA)_
    env:
      - {name: I_MPI_HYDRA_HOST_FILE, value: /etc/mpi/hostfile}
      - {name: I_MPI_PERHOST, value: "3"}
      - {name: I_MPI_HYDRA_BOOTSTRAP_EXEC_EXTRA_ARGS, value: -o ConnectionAttempts=10}
  - &mpich
    implementation: MPICH
    slots: ":3"
    others: ^(OMPI|I_MPI)_
    env: [{name: HYDRA_HOST_FILE, value: /etc/mpi/hostfile}, {name: HYDRA_LAUNCH_EXTRA_ARGS, value: -o ConnectionAttempts=10}]
x-launchers:
  - &apart
    case: lists-its-workers
    is_worker: false
    launcher_lines: 0
    indexes: {training.kubeflow.org/replica-index: null}
    first_index: 0
    unready: null
    gpus: [{name: NVIDIA_VISIBLE_DEVICES, value: null}, {name: NVIDIA_DRIVER_CAPABILITIES, value: null}]
  - &working
    case: lists-a-working-launcher-first
    is_worker: true
    launcher_lines: 1
    indexes: {training.kubeflow.org/replica-index: 0}
    first_index: 1
    # The launcher must reach itself by name before it is ready.
    unready: true
    gpus: {$not: [{name: {$regex: ^NVIDIA_}}]}
parameters:
  - {<<: [*open, *apart]}
  - {<<: [*open, *working]}
  - {<<: [*intel, *apart]}
  - {<<: [*intel, *working]}
  - {<<: [*mpich, *apart]}
  - {<<: [*mpich, *working]}
played: true
job: jobs/probe.yaml
patch: {spec: {mpiImplementation: "${{implementation}}", slotsPerWorker: 3, runLauncherAsWorker: "${{is_worker}}"}}
steps:
  - wait: {pods: [launcher-0, worker-0, worker-1]}
  - play: {start: worker-1}
  - wait:
      object: configmap/${{job}}-config
      match:
        data:
          hostfile:
            $regex: "\\A(${{job}}-launcher.${{job}}.${{namespace}}.svc${{slots}}\n){${{launcher_lines}}}\
              ${{job}}-worker-0.${{job}}.${{namespace}}.svc${{slots}}\n\
              ${{job}}-worker-1.${{job}}.${{namespace}}.svc${{slots}}\n\\Z"
          discover_hosts.sh:
            $regex: "\\A#!/bin/sh\n(echo ${{job}}-launcher.${{job}}.${{namespace}}.svc\n){${{launcher_lines}}}\
              echo ${{job}}-worker-1.${{job}}.${{namespace}}.svc\n\\Z"
expect:
  outcome: Unfinished
  objects:
    - {replica: launcher-0, match: {metadata: {labels: "${{indexes}}"}, spec: {containers: [{env: "${{env}}"}]}}}
    - {replica: launcher-0, match: {spec: {containers: [{env: "${{gpus}}"}]}}}
    - {replica: launcher-0, match: {spec: {containers: [{env: [{name: K_MPI_JOB_ROLE, value: launcher}]}]}}}
    - {replica: launcher-0, match: {spec: {containers: [{env: {$not: [{name: {$regex: "${{others}}"}}]}}]}}}
    - replica: worker-0
      match:
        metadata: {labels: {training.kubeflow.org/replica-index: "${{first_index}}"}}
        spec: {containers: [{env: {$exactly: [{name: K_MPI_JOB_ROLE, value: worker}]}}]}
    - {object: "service/${{job}}", match: {spec: {publishNotReadyAddresses: "${{unready}}"}}}
---
kind: Test
name: mpijob-mounts-its-keys-${{case}}
description: Only root can read keys of mode 0600 in a volume, and ssh refuses root's own keys in any other mode.
tags: [ssh]
parameters:
  - {case: for-root, asked: null, path: /root/.ssh, mode: 384}
  - {case: for-another-user, asked: /home/me/.ssh, path: /home/me/.ssh, mode: 420}
played: true
job: jobs/probe.yaml
patch: {spec: {sshAuthMountPath: "${{asked}}"}}
x-keys: &keys
  spec:
    containers: [{volumeMounts: [{name: ssh-auth, mountPath: "${{path}}"}]}]
    volumes:
      - name: ssh-auth
        secret:
          secretName: ${{job}}-ssh
          defaultMode: ${{mode}}
          items: [{key: ssh-privatekey, path: id_rsa}, {key: ssh-publickey, path: id_rsa.pub}, {key: ssh-publickey, path: authorized_keys}]
steps:
  - wait: [{replica: launcher-0, match: *keys}, {replica: worker-1, match: *keys}]
expect:
  outcome: Unfinished
  objects:
    - replica: launcher-0
      match:
        spec:
          containers: [{volumeMounts: [{name: mpi-job-config, mountPath: /etc/mpi}]}]
          volumes:
            - name: mpi-job-config
              configMap: {name: "${{job}}-config", items: [{path: hostfile, mode: 292}, {path: discover_hosts.sh, mode: 365}]}
---
kind: Test
name: mpijob-worker-${{case}}
tags: [ssh]
parameters:
  - {case: with-no-command-runs-sshd, command: null, args: null, runs: {$exactly: [/usr/sbin/sshd, -De]}}
  - {case: with-arguments-keeps-its-entry-point, command: null, args: [serve], runs: null}
  - {case: keeps-its-command, command: [serve], args: null, runs: {$exactly: [serve]}}
played: true
job: jobs/probe.yaml
roles:
  Launcher: {template: {spec: {containers: [{name: main, command: null}]}}}
  Worker: {replicas: 1, template: {spec: {containers: [{name: main, command: "${{command}}", args: "${{args}}"}]}}}
steps:
  - wait: {pods: [launcher-0, worker-0]}
expect:
  outcome: Unfinished
  objects:
    - {replica: worker-0, match: {spec: {containers: [{command: "${{runs}}", args: "${{args}}"}]}}}
    - {replica: launcher-0, match: {spec: {containers: [{command: null}]}}}
---
kind: Test
name: mpijob-adds-to-its-templates-and-takes-nothing-away
tags: [objects]
played: true
job: jobs/probe.yaml
x-template: &template
  metadata: {labels: {team: a}, annotations: {note: kept}}
  spec:
    nodeSelector: {pool: a}
    tolerations: [{key: own, operator: Exists}]
    dnsConfig: {searches: [example.com], options: [{name: ndots, value: "2"}]}
    volumes: [{name: scratch, emptyDir: {}}]
    initContainers: [{name: fetch, env: null, volumeMounts: null}]
    containers:
      - {name: main, env: [{name: RATE, value: "0.1"}], volumeMounts: [{name: scratch, mountPath: /scratch}]}
      - {name: side, command: null, env: null, volumeMounts: null}
x-images: &images {template: {spec: {initContainers: [{name: fetch, image: "builtin:probe"}], containers: [{name: side, image: "builtin:probe"}]}}}
roles: {Launcher: {template: *template, restartPolicy: Never}, Worker: {template: *template, restartPolicy: OnFailure}}
patch: {spec: {mpiReplicaSpecs: {Launcher: *images, Worker: *images}}}
steps:
  - wait: {pods: [launcher-0, worker-0, worker-1]}
expect:
  outcome: Unfinished
  objects:
    - {replica: launcher-0, match: *template}
    - {replica: worker-1, match: *template}
    - {replica: launcher-0, match: {spec: {restartPolicy: Never}}}
    - replica: worker-1
      match:
        spec:
          restartPolicy: OnFailure
          dnsConfig: {searches: {$exactly: [example.com, "${{job}}.${{namespace}}.svc.cluster.local"]}}
          containers: [{name: main, env: {$exactly: [{name: RATE, value: "0.1"}, {name: K_MPI_JOB_ROLE, value: worker}]}}]
---
kind: Test
name: mpijob-on-the-hosts-network-still-uses-the-clusters-dns
tags: [objects]
played: true
job: jobs/probe.yaml
roles: {Launcher: &host {template: {spec: {hostNetwork: true}}}, Worker: *host}
steps:
  - wait: [{replica: launcher-0, match: &dns {spec: {dnsPolicy: ClusterFirstWithHostNet}}}, {replica: worker-0, match: *dns}]
expect: {outcome: Unfinished}
---
kind: Test
name: mpijob-warns-that-a-templates-restart-policy-is-overridden
tags: [events]
played: true
lint: false
job: jobs/probe.yaml
roles: {Launcher: &own {restartPolicy: Never, template: {spec: {restartPolicy: Always}}}, Worker: *own}
steps:
  - wait:
      - {replica: launcher-0, match: &never {spec: {restartPolicy: Never}}}
      - {replica: worker-0, match: *never}
      - {event: SetPodTemplateRestartPolicy, match: {type: Warning}}
expect: {outcome: Unfinished}
---
kind: Test
name: mpijob-makes-its-${{what}}-again
tags: [objects, robust_controller]
parameters:
  - {what: service, object: "service/${{job}}"}
  - {what: host-file, object: "configmap/${{job}}-config"}
  - {what: keys, object: "secret/${{job}}-ssh"}
  - {what: launcher, object: "job.batch/${{job}}-launcher"}
  - {what: worker, object: "pod/${{job}}-worker-1"}
played: true
job: jobs/probe.yaml
steps:
  - wait: {pods: [launcher-0, worker-0, worker-1]}
  - {patch: {metadata: {labels: {made: first}}}, object: "${{object}}"}
  - delete: {object: "${{object}}"}
  - wait: {object: "${{object}}", match: {metadata: {labels: {made: null}}}}
expect:
  outcome: Unfinished
  never: [{replica: worker-0, replaced: true}]
---
kind: Test
name: mpijob-repairs-its-objects-and-keeps-its-keys
tags: [objects, robust_controller]
timeout: 600
played: true
job: jobs/probe.yaml
steps:
  - wait: {pods: [launcher-0, worker-0, worker-1]}
  # The value is "mine" in base64.
  - {patch: {data: {ssh-publickey: bWluZQ==}}, object: "secret/${{job}}-ssh"}
  - {patch: {spec: {selector: {wrong: label}, publishNotReadyAddresses: true}}, object: "service/${{job}}"}
  - wait: {object: "service/${{job}}", match: {spec: {selector: {wrong: null}, publishNotReadyAddresses: null}}}
  - {patch: {data: {hostfile: wrong}}, object: "configmap/${{job}}-config"}
  - wait: {object: "configmap/${{job}}-config", match: {data: {hostfile: {$regex: worker-1}}}}
  - hold: {object: "secret/${{job}}-ssh", match: {data: {ssh-publickey: bWluZQ==}}}
  - {patch: {data: {ssh-publickey: null}}, object: "secret/${{job}}-ssh"}
  - wait: {object: "secret/${{job}}-ssh", match: {data: {ssh-publickey: {$regex: "^.{100}"}}}}
expect: {outcome: Unfinished}
---
kind: Test
name: mpijob-does-not-take-over-a-${{kind}}-that-is-not-its-own
tags: [objects, events]
parameters:
  - {kind: ConfigMap, name: "${{job}}-config", field: data, value: {}}
  - {kind: Secret, name: "${{job}}-ssh", field: data, value: {}}
  - {kind: Service, name: "${{job}}", field: spec, value: {clusterIP: None}}
played: true
job: jobs/probe.yaml
manifests: [{apiVersion: v1, kind: "${{kind}}", metadata: {name: "${{name}}"}, "${{field}}": "${{value}}"}]
steps:
  - wait: {event: ErrResourceExists, match: {type: Warning}}
expect:
  outcome: Unfinished
  objects: [{object: "${{kind}}/${{name}}", match: {metadata: {ownerReferences: null, labels: {app: null}}}}]
  never: [{replica: worker-0}]
---
kind: Test
name: mpijob-takes-what-it-made-with-it-when-deleted
tags: [clean-up]
played: true
job: jobs/probe.yaml
steps:
  - wait: {pods: [launcher-0, worker-0, worker-1]}
  - delete: job
  - wait:
      - pods: []
      - {object: "service/${{job}}", absent: true}
      - {object: "secret/${{job}}-ssh", absent: true}
      - {object: "configmap/${{job}}-config", absent: true}
expect: {outcome: Unfinished}
---
kind: Test
name: mpijob-that-is-being-deleted-makes-nothing
tags: [clean-up]
played: true
job: jobs/probe.yaml
patch: {metadata: {finalizers: [example.com/keep]}}
steps:
  - wait: {pods: [launcher-0, worker-0, worker-1]}
  - delete: job
  - delete: {replica: worker-1}
  - wait: {pods: [launcher-0, worker-0]}
  - hold: {pods: [launcher-0, worker-0]}
  - patch: {metadata: {finalizers: null}}
expect: {outcome: Unfinished}
---
kind: Test
name: mpijob-managed-by-multikueue-is-left-alone
tags: [managed-by]
played: true
job: jobs/probe.yaml
patch: {spec: {runPolicy: {managedBy: kueue.x-k8s.io/multikueue}}}
steps:
  - hold: [{pods: []}, {job: {status: null}}]
expect:
  outcome: Unfinished
  objects: [{object: "service/${{job}}", absent: true}]
---
kind: Test
name: mpijob-managed-by-its-own-operator-runs
tags: [managed-by]
played: true
job: jobs/probe.yaml
patch: {spec: {runPolicy: {managedBy: kubeflow.org/mpi-operator}}}
steps:
  - wait: {pods: [launcher-0, worker-0, worker-1]}
expect: {outcome: Unfinished}
