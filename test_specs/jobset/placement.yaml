kind: Test
name: jobset-placed-exclusively-${{case}}
description: The first pod of each such Job claims a domain of the topology, and keeps other Jobs out of it.
tags: [placement]
parameters:
  - {case: as-a-whole, of_set: &by-zone {alpha.jobset.sigs.k8s.io/exclusive-topology: zone}, of_role: {}, key: zone,
     leader: {podAffinity: {requiredDuringSchedulingIgnoredDuringExecution: [{topologyKey: zone}]}}}
  - {case: in-one-role, of_set: {}, of_role: *by-zone, key: zone, leader: null}
  - {case: by-a-roles-own-key, of_set: *by-zone, of_role: {alpha.jobset.sigs.k8s.io/exclusive-topology: rack}, key: rack,
     leader: {podAffinity: {requiredDuringSchedulingIgnoredDuringExecution: [{topologyKey: zone}]}}}
played: true
job: jobs/two.yaml
roles:
  leader: {}
  worker:
    template:
      metadata: {annotations: "${{of_role}}"}
      spec:
        template:
          spec:
            affinity:
              podAntiAffinity:
                requiredDuringSchedulingIgnoredDuringExecution: [&own {topologyKey: own, labelSelector: {matchLabels: {a: b}}}]
patch: {metadata: {annotations: "${{of_set}}"}}
steps:
  - wait: {pods: [leader-0, worker-0, worker-1-0]}
expect:
  outcome: Unfinished
  objects:
    - {replica: leader-0, match: {spec: {affinity: "${{leader}}"}}}
    - replica: worker-1-0
      match:
        metadata: {annotations: {alpha.jobset.sigs.k8s.io/exclusive-topology: "${{key}}"}}
        spec:
          nodeSelector: null
          affinity:
            podAffinity:
              requiredDuringSchedulingIgnoredDuringExecution:
                - topologyKey: ${{key}}
                  namespaceSelector: {$exactly: {}}
                  labelSelector: {matchExpressions: [{key: jobset.sigs.k8s.io/job-key, operator: In}]}
            podAntiAffinity:
              requiredDuringSchedulingIgnoredDuringExecution:
                - *own
                - topologyKey: ${{key}}
                  namespaceSelector: {$exactly: {}}
                  labelSelector:
                    matchExpressions:
                      - {key: jobset.sigs.k8s.io/job-key, operator: Exists}
                      - {key: jobset.sigs.k8s.io/job-key, operator: NotIn}
                      - {key: jobset.sigs.k8s.io/priority, operator: In, values: ["0"]}
---
kind: Test
name: jobset-placed-by-node-selector-${{case}}
tags: [placement]
parameters:
  - case: as-a-whole
    of_set: &strategy {alpha.jobset.sigs.k8s.io/exclusive-topology: zone, alpha.jobset.sigs.k8s.io/node-selector: "true"}
    of_role: {}
    leader: {alpha.jobset.sigs.k8s.io/namespaced-job: "${{namespace}}_${{job}}-leader-0"}
  - {case: in-one-role, of_set: {}, of_role: *strategy, leader: null}
played: true
job: jobs/two.yaml
roles:
  leader: {}
  worker:
    template:
      metadata: {annotations: "${{of_role}}"}
      spec: {completions: 2, parallelism: 2, template: {spec: {nodeSelector: {pool: a}, tolerations: [{key: own, operator: Exists}]}}}
patch: {metadata: {annotations: "${{of_set}}"}}
x-placed: &placed
  spec:
    affinity: null
    nodeSelector: {$exactly: {pool: a, alpha.jobset.sigs.k8s.io/namespaced-job: "${{namespace}}_${{job}}-worker-1"}}
    tolerations: [{key: own}, {key: alpha.jobset.sigs.k8s.io/no-schedule, operator: Exists, effect: NoSchedule}]
steps:
  - wait: [{replica: leader-0, match: {spec: {nodeSelector: "${{leader}}"}}}, {replica: worker-1-1, match: *placed}]
  - suspend: true
  - wait: {pods: []}
  - suspend: false
  - wait: [{replica: worker-1-0, match: *placed}, {replica: worker-1-1, match: *placed}]
expect: {outcome: Unfinished}
---
kind: Test
name: jobset-followers-wait-for-their-leaders-node
tags: [placement]
played: true
tolerates: [pod-creation-rejected]
job: jobs/two.yaml
roles: {leader: {template: {spec: {completions: 2, parallelism: 2}}}}
patch: {metadata: {annotations: {alpha.jobset.sigs.k8s.io/exclusive-topology: kubernetes.io/hostname}}}
steps:
  - wait: {replica: leader-0}
  - {hold: {pods: [leader-0]}, for: 2}
expect: {outcome: Unfinished}
---
kind: Test
name: jobset-followers-join-their-leaders-domain-after-a-restart-too
tags: [placement, restarts]
job: jobs/two.yaml
roles: {leader: {template: {spec: {completions: 2, parallelism: 2}}}}
patch:
  metadata: {annotations: {alpha.jobset.sigs.k8s.io/exclusive-topology: kubernetes.io/os}}
  spec: {failurePolicy: {maxRestarts: 1}}
steps:
  - wait: {replica: leader-1, match: {spec: {nodeSelector: {kubernetes.io/os: linux}, affinity: null}}}
  - exit: {replica: leader-1, code: 1}
  - wait:
      replica: leader-1
      phase: Running
      match: {metadata: {labels: {jobset.sigs.k8s.io/restart-attempt: 1}}, spec: {nodeSelector: {kubernetes.io/os: linux}}}
expect: {outcome: Unfinished}
