kind: Test
name: tf-config-tells-${{role}}-${{index}}-the-cluster-and-its-task
tags: [tf-config]
parameters:
  - {role: ps, index: 0}
  - {role: worker, index: 1}
job: jobs/idle.yaml
roles: {PS: 1, Worker: 2}
steps:
  - wait: {replica: "${{role}}-${{index}}"}
expect:
  outcome: Unfinished
  objects:
    - replica: ${{role}}-${{index}}
      match:
        spec:
          containers:
            - name: tensorflow
              env:
                - name: TF_CONFIG
                  value:
                    $json:
                      cluster:
                        $exactly:
                          ps: ["${{job}}-ps-0.${{namespace}}.svc:2222"]
                          worker:
                            - ${{job}}-worker-0.${{namespace}}.svc:2222
                            - ${{job}}-worker-1.${{namespace}}.svc:2222
                      task: {$exactly: {type: "${{role}}", index: "${{index}}"}}
                      environment: cloud
---
kind: Test
name: tf-config-lists-the-${{label}}
tags: [tf-config]
parameters:
  - {role: Chief, label: chief}
  - {role: Master, label: master}
  - {role: Evaluator, label: evaluator}
job: jobs/idle.yaml
roles: {"${{role}}": 1, Worker: 1}
steps:
  - wait: {replica: worker-0}
expect:
  outcome: Unfinished
  objects:
    - replica: worker-0
      match:
        spec:
          containers:
            - env:
                - name: TF_CONFIG
                  value: {$json: {cluster: {"${{label}}": ["${{job}}-${{label}}-0.${{namespace}}.svc:2222"]}}}
---
kind: Test
name: a-lone-replica-gets-no-tf-config
tags: [tf-config]
job: jobs/idle.yaml
steps:
  - wait: {replica: worker-0}
expect:
  outcome: Unfinished
  objects: [{replica: worker-0, match: {spec: {containers: [{env: {$not: [{name: TF_CONFIG}]}}]}}}]
---
kind: Test
name: only-the-tensorflow-container-gets-tf-config
tags: [tf-config]
job: jobs/idle.yaml
roles:
  Worker:
    replicas: 2
    template:
      spec:
        containers:
          - {name: tensorflow, env: [{name: MINE, value: kept}]}
          - name: sidecar
            image: builtin:probe
            command: [python, -m, probe]
            resources: {limits: {cpu: 10m, memory: 16Mi}}
            securityContext:
              runAsNonRoot: true
              allowPrivilegeEscalation: false
              capabilities: {drop: [ALL]}
              seccompProfile: {type: RuntimeDefault}
steps:
  - wait: {replica: worker-0}
expect:
  outcome: Unfinished
  objects:
    - replica: worker-0
      match:
        spec:
          containers:
            - {name: tensorflow, env: [{name: MINE, value: kept}, {name: TF_CONFIG}]}
            - {name: sidecar, ports: null, env: {$not: [{name: TF_CONFIG}]}}
---
kind: Test
name: tf-config-overrides-the-users-own
tags: [tf-config]
job: jobs/probe.yaml
roles:
  PS: {template: {spec: {schedulerName: nobody}}}
  Worker: {template: {spec: {containers: [{name: tensorflow, env: [{name: TF_CONFIG, value: "{}"}]}]}}}
steps:
  - wait: {replica: worker-0, logs: ^TF_CONFIG=}
expect:
  outcome: Unfinished
  logs: [{replica: worker-0, matches: '^TF_CONFIG=\{\S*"task":\{"type":"worker","index":0\}\S*\}$'}]
---
kind: Test
name: a-port-named-tfjob-port-sets-that-roles-port
tags: [tf-config, services]
job: jobs/idle.yaml
roles:
  PS: {template: {spec: {containers: [{name: tensorflow, ports: [{name: tfjob-port, containerPort: 3333}]}]}}}
  Worker: 1
steps:
  - wait: {condition: Created}
expect:
  outcome: Unfinished
  objects:
    - {service: ps-0, match: {spec: {ports: [{port: 3333}]}}}
    - {service: ps-0, match: {spec: {ports: [{port: 2222}]}}, absent: true}
    - replica: worker-0
      match:
        spec:
          containers:
            - env:
                - name: TF_CONFIG
                  value: {$json: {cluster: {ps: [$regex: ":3333$"], worker: [$regex: ":2222$"]}}}
---
kind: Test
name: with-dynamic-workers-tf-config-is-sparse-${{case}}
tags: [tf-config, dynamic]
parameters:
  - case: for-a-worker
    roles: {PS: 2, Worker: 2}
    replica: worker-1
    cluster:
      worker: {"1": "${{job}}-worker-1.${{namespace}}.svc:2222"}
      ps: ["${{job}}-ps-0.${{namespace}}.svc:2222", "${{job}}-ps-1.${{namespace}}.svc:2222"]
  - case: for-a-worker-with-no-ps
    roles: {Worker: 2}
    replica: worker-1
    cluster: {worker: {"1": "${{job}}-worker-1.${{namespace}}.svc:2222"}, ps: null}
  - case: for-a-ps
    roles: {PS: 2, Worker: 1}
    replica: ps-1
    cluster: {worker: {}, ps: ["${{job}}-ps-1.${{namespace}}.svc:2222"]}
  - case: for-a-chief
    roles: {Chief: 1, Worker: 1}
    replica: chief-0
    cluster: {worker: {}, ps: []}
job: jobs/idle.yaml
roles: ${{roles}}
patch: {spec: {enableDynamicWorker: true}}
steps:
  - wait: {replica: "${{replica}}"}
expect:
  outcome: Unfinished
  objects:
    - replica: ${{replica}}
      match:
        spec:
          containers:
            - env: [{name: TF_CONFIG, value: {$json: {cluster: {$exactly: "${{cluster}}"}, environment: null}}}]
