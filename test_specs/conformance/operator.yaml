kind: Test
name: an-operator-restart-leaves-running-pods-alone
tags: [operator]
job: jobs/probe.yaml
roles: {Worker: 2}
steps:
  - wait: {job: {status: {replicaStatuses: {Worker: {active: 2}}}}}
  - operator: restart
  - exit: {replica: worker-0, code: 0}
expect:
  outcome: Succeeded
  objects: [{pods: &both [worker-0, worker-1]}, {services: *both}]
  never: [{replica: worker-0, replaced: true}, {replica: worker-1, replaced: true}, {condition: Failed}]
---
kind: Test
name: the-operator-catches-up-on-what-it-missed
tags: [operator]
job: jobs/probe.yaml
steps:
  - wait: {condition: Running}
  - operator: stop
  - exit: {replica: worker-0, code: 0}
  - wait: [{replica: worker-0, phase: Succeeded}, {condition: Running}]
  - operator: start
expect:
  outcome: Succeeded
  never: [{replica: worker-0, replaced: true}]
---
kind: Test
name: a-custom-cluster-domain-reaches-tf-config
tags: [operator, tf-config]
operator: {env: {CUSTOM_CLUSTER_DOMAIN: cluster.local}}
job: jobs/idle.yaml
roles: {Worker: 2}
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
                  value: {$json: {cluster: {worker: ["${{job}}-worker-1.${{namespace}}.svc.cluster.local:2222"]}}}
---
kind: Test
name: a-job-survives-an-upgrade-of-the-operator
description: The job starts under an earlier image, and ends under the one that is being tested.
tags: [operator]
variables: {earlier_image: null}
operator: {image: "${{earlier_image}}"}
job: jobs/probe.yaml
roles: {Worker: 2}
steps:
  - wait: {job: {status: {replicaStatuses: {Worker: {active: 2}}}}}
  - operator: upgrade
  - exit: {replica: worker-0, code: 0}
expect:
  outcome: Succeeded
  never: [{replica: worker-0, replaced: true}, {replica: worker-1, replaced: true}, {condition: Failed}]
