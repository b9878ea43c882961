kind: Test
name: jobset-makes-jobs-that-it-owns
tags: [objects, robust_controller]
played: true
job: jobs/two.yaml
x-owned: &owned
  metadata: {ownerReferences: [{kind: JobSet, name: "${{job}}", controller: true, blockOwnerDeletion: true}]}
  spec: {suspend: false, backoffLimit: 0, completions: 1, parallelism: 1}
steps:
  - wait: {pods: [leader-0, worker-0, worker-1-0]}
expect:
  outcome: Unfinished
  objects:
    - {object: "job.batch/${{job}}-leader-0", match: *owned}
    - {object: "job.batch/${{job}}-worker-0", match: *owned}
    - {object: "job.batch/${{job}}-worker-1", match: *owned}
    - {object: "job.batch/${{job}}-leader-1", absent: true}
    - {object: "job.batch/${{job}}-worker-2", absent: true}
---
kind: Test
name: jobset-fills-in-its-defaults
tags: [api]
played: true
job: jobs/two.yaml
roles:
  leader: {template: {spec: {template: {spec: {restartPolicy: null}}}}}
  worker: {template: {spec: {completionMode: NonIndexed}}}
patch: {spec: {failurePolicy: {rules: [{name: "", action: FailJobSet}, {name: mine, action: RestartJobSet}]}}}
lint: false
steps:
  - wait: {replica: leader-0, match: {spec: {restartPolicy: OnFailure}}}
expect:
  outcome: Unfinished
  objects:
    - job:
        spec:
          managedBy: null
          successPolicy: {$exactly: {operator: All}}
          startupPolicy: {startupPolicyOrder: AnyOrder}
          network: {enableDNSHostnames: true, publishNotReadyAddresses: true}
          failurePolicy: {restartStrategy: Recreate, rules: [{name: failurePolicyRule0}, {name: mine}]}
          replicatedJobs:
            - {name: leader, replicas: 1, groupName: default, template: {spec: {completionMode: Indexed}}}
            - {name: worker, template: {spec: {completionMode: NonIndexed, template: {spec: {restartPolicy: Never}}}}}
---
kind: Test
name: jobset-tells-${{replica}}-its-place
description: The Job and its pods have the same facts, as labels and as annotations.
tags: [objects]
parameters:
  - {replica: leader-0, role: leader, index: 0, of: 1, global: 0, group: train, in_group: 0, group_size: 3}
  - {replica: store-1-0, role: store, index: 1, of: 2, global: 2, group: default, in_group: 1, group_size: 2}
  - {replica: worker-1-1, role: worker, index: 1, of: 2, global: 4, group: train, in_group: 2, group_size: 3}
played: true
job: jobs/two.yaml
roles:
  leader: {groupName: train}
  store: {replicas: 2}
  worker: {groupName: train, template: {spec: {completions: 2, parallelism: 2}}}
x-facts: &facts
  jobset.sigs.k8s.io/jobset-name: ${{job}}
  jobset.sigs.k8s.io/jobset-uid: {$regex: "^[0-9a-f-]{36}$"}
  jobset.sigs.k8s.io/job-key: {$regex: "^[0-9a-f]{40}$"}
  jobset.sigs.k8s.io/replicatedjob-name: ${{role}}
  jobset.sigs.k8s.io/replicatedjob-replicas: ${{of}}
  jobset.sigs.k8s.io/job-index: ${{index}}
  jobset.sigs.k8s.io/job-global-index: ${{global}}
  jobset.sigs.k8s.io/global-replicas: 5
  jobset.sigs.k8s.io/group-name: ${{group}}
  jobset.sigs.k8s.io/job-group-index: ${{in_group}}
  jobset.sigs.k8s.io/group-replicas: ${{group_size}}
  jobset.sigs.k8s.io/restart-attempt: 0
  jobset.sigs.k8s.io/coordinator: null
  alpha.jobset.sigs.k8s.io/exclusive-topology: null
steps:
  - wait: {replica: "${{replica}}"}
expect:
  outcome: Unfinished
  objects:
    - {replica: "${{replica}}", match: &placed {metadata: {labels: *facts, annotations: *facts}}}
    - {object: "job.batch/${{job}}-${{role}}-${{index}}", match: *placed}
    - {replica: "${{replica}}", match: {metadata: {labels: {jobset.sigs.k8s.io/priority: 0}}}}
---
kind: Test
name: jobset-keeps-each-template-to-its-own-objects
tags: [objects]
played: true
job: jobs/two.yaml
roles:
  leader: {}
  worker:
    template:
      metadata: {labels: {of: job}, annotations: {job-note: kept}}
      spec:
        activeDeadlineSeconds: 3600
        podReplacementPolicy: Failed
        template:
          metadata: {labels: {of: pod}, annotations: {pod-note: kept}}
          spec: {nodeSelector: {pool: a}}
patch: {metadata: {labels: {set-label: own}, annotations: {set-note: own}}}
steps:
  - wait: {pods: [leader-0, worker-0, worker-1-0]}
expect:
  outcome: Unfinished
  objects:
    - object: job.batch/${{job}}-worker-0
      match:
        metadata:
          labels: {of: job, set-label: null, jobset.sigs.k8s.io/job-index: 0}
          annotations: {job-note: kept, pod-note: null, set-note: null, jobset.sigs.k8s.io/job-index: 0}
        spec: {activeDeadlineSeconds: 3600, podReplacementPolicy: Failed}
    - replica: worker-1-0
      match:
        metadata: {labels: {of: pod, set-label: null}, annotations: {pod-note: kept, job-note: null}}
        spec: {nodeSelector: {$exactly: {pool: a}}, affinity: null}
    - {replica: leader-0, match: {metadata: {labels: {of: null}}, spec: {nodeSelector: null}}}
    - job: {spec: {replicatedJobs: [{name: worker, template: {metadata: {labels: {$exactly: {of: job}}}}}]}}
---
kind: Test
name: jobset-service-${{case}}
tags: [network]
parameters:
  - {case: has-its-name, network: {}, service: "${{job}}", unready: true}
  - {case: has-the-subdomains-name, network: {subdomain: "${{job}}-net"}, service: "${{job}}-net", unready: true}
  - {case: can-hide-unready-pods, network: {publishNotReadyAddresses: false}, service: "${{job}}", unready: null}
  - {case: shows-unready-pods-by-default, network: {enableDNSHostnames: true}, service: "${{job}}", unready: true}
played: true
job: jobs/two.yaml
patch: {spec: {network: "${{network}}"}}
steps:
  - wait: {pods: [leader-0, worker-0, worker-1-0]}
expect:
  outcome: Unfinished
  objects:
    - object: service/${{service}}
      match:
        metadata: {ownerReferences: [{kind: JobSet, name: "${{job}}", controller: true}]}
        spec:
          clusterIP: None
          publishNotReadyAddresses: ${{unready}}
          selector: {$exactly: {jobset.sigs.k8s.io/jobset-name: "${{job}}"}}
    - {replica: leader-0, match: {spec: {hostname: "${{job}}-leader-0-0", subdomain: "${{service}}"}}}
    - {replica: worker-1-0, match: {spec: {hostname: "${{job}}-worker-1-0", subdomain: "${{service}}"}}}
---
kind: Test
name: jobset-without-host-names-has-no-service
tags: [network]
played: true
job: jobs/two.yaml
roles: {leader: {}, worker: {template: {spec: {template: {spec: {subdomain: mine}}}}}}
patch: {spec: {network: {enableDNSHostnames: false}}}
steps:
  - wait: {pods: [leader-0, worker-0, worker-1-0]}
expect:
  outcome: Unfinished
  objects:
    - {object: "service/${{job}}", absent: true}
    - {replica: leader-0, match: {spec: {subdomain: null}}}
    - {replica: worker-0, match: {spec: {subdomain: mine}}}
---
kind: Test
name: jobset-leaves-a-service-that-is-already-there
tags: [network]
played: true
job: jobs/two.yaml
manifests:
  - {apiVersion: v1, kind: Service, metadata: {name: "${{job}}-net"}, spec: {clusterIP: None, selector: {app: mine}}}
patch: {spec: {network: {subdomain: "${{job}}-net"}}}
steps:
  - wait: {pods: [leader-0, worker-0, worker-1-0]}
expect:
  outcome: Unfinished
  objects:
    - {object: "service/${{job}}-net", match: {metadata: {ownerReferences: null}, spec: {selector: {$exactly: {app: mine}}}}}
    - {object: "service/${{job}}", absent: true}
---
kind: Test
name: jobset-makes-its-${{what}}-again
tags: [objects, robust_controller]
parameters:
  - {what: service, object: "service/${{job}}"}
  - {what: job, object: "job.batch/${{job}}-worker-1"}
played: true
job: jobs/two.yaml
steps:
  - wait: {job: {status: {replicatedJobsStatus: [{name: leader, active: 1}, {name: worker, active: 2}]}}}
  - {patch: {metadata: {labels: {made: first}}}, object: "${{object}}"}
  - delete: {object: "${{object}}"}
  - wait: {object: "${{object}}", match: {metadata: {labels: {made: null}}}}
expect:
  outcome: Unfinished
  objects: [{job: {status: {restarts: 0}}}]
  never: [{replica: worker-0, replaced: true}]
---
kind: Test
name: jobset-pods-reach-the-coordinator-by-its-label
tags: [network, coordinator]
job: jobs/two.yaml
x-meets: &meets
  template:
    spec:
      template:
        spec:
          containers:
            - name: main
              command: [python, -m, probe.meet, "$(COORDINATOR):29500", $(RANK), "3"]
              env:
                - {name: COORDINATOR, valueFrom: {fieldRef: {fieldPath: "metadata.labels['jobset.sigs.k8s.io/coordinator']"}}}
                - {name: RANK, valueFrom: {fieldRef: {fieldPath: "metadata.labels['jobset.sigs.k8s.io/job-global-index']"}}}
roles: {leader: *meets, worker: *meets}
patch: {spec: {coordinator: {replicatedJob: leader}}}
expect: {outcome: Succeeded}
---
kind: Test
name: jobset-names-a-coordinator-${{case}}
tags: [coordinator]
parameters:
  - {case: by-its-indexes, network: {}, address: "${{job}}-worker-1-2.${{job}}"}
  - {case: in-its-subdomain, network: {subdomain: "${{job}}-net"}, address: "${{job}}-worker-1-2.${{job}}-net"}
played: true
job: jobs/two.yaml
roles: {leader: {}, worker: {template: {spec: {completions: 3}}}}
patch: {spec: {network: "${{network}}", coordinator: {replicatedJob: worker, jobIndex: 1, podIndex: 2}}}
x-told: &told
  metadata: {labels: &address {jobset.sigs.k8s.io/coordinator: "${{address}}"}, annotations: *address}
steps:
  - wait: [{replica: leader-0, match: *told}, {replica: worker-0, match: *told}]
expect:
  outcome: Unfinished
  objects: [{object: "job.batch/${{job}}-leader-0", match: *told}]
---
kind: Test
name: jobset-managed-by-another-controller-is-left-alone
tags: [managed-by]
played: true
job: jobs/two.yaml
patch: {spec: {managedBy: kueue.x-k8s.io/multikueue}}
steps:
  - hold: [{pods: []}, {job: {status: null}}]
expect:
  outcome: Unfinished
  objects: [{object: "service/${{job}}", absent: true}, {object: "job.batch/${{job}}-leader-0", absent: true}]
---
kind: Test
name: jobset-managed-by-its-own-controller-runs
tags: [managed-by]
played: true
job: jobs/two.yaml
patch: {spec: {managedBy: jobset.sigs.k8s.io/jobset-controller}}
steps:
  - wait: {pods: [leader-0, worker-0, worker-1-0]}
expect: {outcome: Unfinished}
---
kind: Test
name: jobset-reports-a-job-that-cannot-be-made
tags: [events]
played: true
lint: false
tolerates: [invalid-job-spec]
job: jobs/two.yaml
roles: {leader: {template: {spec: {backoffLimit: -1}}}}
steps:
  - wait: {event: JobCreationFailed, match: {type: Warning, message: {$regex: backoffLimit}}}
expect: {outcome: Unfinished}
