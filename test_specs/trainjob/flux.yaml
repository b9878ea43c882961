kind: Test
name: trainjob-flux-${{case}}
tags: [plugins, flux]
variables: {pod_group: {}}
x-plain: &plain {policy: {flux: {}}, resources: {}, device: eth0, queue: fcfs, view: flux-view, command: runtime-command}
parameters:
  - {<<: *plain, case: wraps-the-runtimes-command, trainer: {numNodes: 1}, nodes: 1, hosts: "0", flags: '-N 1 -n 1\s*"', cores: '0\b[^-]'}
  - <<: *plain
    case: wraps-its-own-command-and-arguments
    policy: {flux: {numProcPerNode: 2}}
    trainer: {numNodes: 3, command: [train, now], args: [--epochs, "3"]}
    command: train now --epochs 3
    nodes: 3
    hosts: 0-2
    flags: '-N 3 -n 6\s*"'
    cores: 0-1
  - <<: *plain
    case: counts-its-own-processes-and-gpus
    policy: {flux: {numProcPerNode: 2}}
    trainer: {numNodes: 2, numProcPerNode: 4, resourcesPerNode: {limits: {nvidia.com/gpu: 2}}}
    nodes: 2
    hosts: 0-1
    flags: -N 2 -n 8 -g 2
    cores: 0-3 --gpu=0-1
  - <<: *plain
    case: takes-its-settings-and-the-runtimes-gpu
    resources: {limits: {nvidia.com/gpu: 1}}
    trainer:
      numNodes: 2
      env:
        - {name: FLUX_NETWORK_DEVICE, value: ib0}
        - {name: FLUX_QUEUE_POLICY, value: easy}
        - {name: FLUX_VIEW_IMAGE, value: "example.invalid/own-view:1"}
    device: ib0
    queue: easy
    view: own-view
    nodes: 2
    hosts: 0-1
    flags: -N 2 -n 2 -g 1
    cores: 0 --gpu=0
job: jobs/suspended.yaml
manifests: [runtimes/furnished.yaml]
patch: {spec: {trainer: "${{trainer}}"}}
steps:
  - wait: {job: {status: {jobsStatus: [{name: node, suspended: 1}, {name: exporter, suspended: 2}]}}}
x-owned: &owned {ownerReferences: [{kind: TrainJob, name: "${{job}}", controller: true}]}
x-scripts: &scripts "configmap/${{job}}-flux-entrypoint"
expect:
  outcome: Unfinished
  objects:
    - {object: "secret/${{job}}-flux-curve", match: {metadata: *owned, data: {curve.cert: {$regex: .}}}}
    - object: *scripts
      match:
        metadata: *owned
        data: {entrypoint.sh: {$regex: "${{flags}}"}, init.sh: {$regex: '${{job}}-node-0-\[${{hosts}}\]'}}
    - {object: *scripts, match: {data: {entrypoint.sh: {$regex: "--cores=${{cores}}"}, init.sh: {$regex: "tcp://${{device}}:"}}}}
    - {object: *scripts, match: {data: {entrypoint.sh: {$regex: "${{job}}-node-0-0"}, init.sh: {$regex: '"${{queue}}"'}}}}
    - {object: *scripts, match: {data: {init.sh: {$regex: '\.${{job}}\.${{namespace}}\.svc'}}}}
    - {object: *scripts, match: {data: {$not: {$regex: '%!'}}}}
    - object: job.batch/${{job}}-node-0
      match:
        spec:
          parallelism: ${{nodes}}
          template:
            spec:
              volumes:
                - {name: initializer}
                - {name: flux-install}
                - {name: spack-install}
                - {name: shared-memory, emptyDir: {medium: Memory}}
                - {name: flux-curve, secret: {secretName: "${{job}}-flux-curve", defaultMode: 0400}}
                - {configMap: {name: "${{job}}-flux-entrypoint", defaultMode: 0755}}
              initContainers:
                - {name: prepare, command: {$exactly: [prepare]}, volumeMounts: null}
                - name: flux-installer
                  image: {$regex: "${{view}}"}
                  command: [/etc/flux-config/init.sh]
                  volumeMounts: [{mountPath: /mnt/flux}, {mountPath: /etc/flux-config}]
              containers:
                - {name: sidecar, command: {$exactly: [watch]}, volumeMounts: null}
                - name: node
                  command: {$exactly: [/bin/bash, /etc/flux-config/entrypoint.sh, "${{command}}"]}
                  args: {$not: [--epochs]}
                  volumeMounts:
                    - {mountPath: /workspace}
                    - {mountPath: /mnt/flux}
                    - {mountPath: /opt/software}
                    - {mountPath: /etc/flux-config}
                    - {mountPath: /curve}
                    - {mountPath: /dev/shm}
    - {object: "job.batch/${{job}}-exporter-0", match: {spec: {template: {spec: {initContainers: null, volumes: null}}}}}
