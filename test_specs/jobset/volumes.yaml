kind: Test
name: jobset-claim-${{case}}
tags: [volumes]
parameters:
  - {case: goes-with-it-by-default, retention: null, owners: &owned [{kind: JobSet, controller: true}], is_gone: true}
  - {case: goes-with-it-under-an-empty-policy, retention: {}, owners: *owned, is_gone: true}
  - {case: can-outlive-it, retention: {whenDeleted: Retain}, owners: null, is_gone: false}
played: true
job: jobs/two.yaml
roles:
  leader: {}
  worker: {template: {spec: {template: {spec: {
    volumes: [{name: own, emptyDir: {}}],
    initContainers: [{name: fetch, image: "builtin:probe", volumeMounts: [{name: cache, mountPath: /cache}]}],
    containers: [{name: main, volumeMounts: [{name: data, mountPath: /data}]}]}}}}}
patch:
  spec:
    volumeClaimPolicies:
      - retentionPolicy: ${{retention}}
        templates:
          - metadata: {name: data, labels: {team: a}, annotations: {note: kept}}
            spec: &claim {accessModes: [ReadWriteOnce], storageClassName: "", resources: {requests: {storage: 1Mi}}}
          - {metadata: {name: cache}, spec: *claim}
lint: false
steps:
  - wait:
      - object: persistentvolumeclaim/data-${{job}}
        match:
          metadata:
            labels: {team: a, jobset.sigs.k8s.io/jobset-name: "${{job}}"}
            annotations: {note: kept}
            ownerReferences: ${{owners}}
          spec: *claim
      - object: persistentvolumeclaim/cache-${{job}}
      - {replica: leader-0, match: {spec: {volumes: null}}}
      - replica: worker-1-0
        match:
          spec:
            volumes:
              - {name: own}
              - {name: data, persistentVolumeClaim: {claimName: "data-${{job}}"}}
              - {name: cache, persistentVolumeClaim: {claimName: "cache-${{job}}"}}
  - delete: job
  - wait: [{pods: []}, {object: "service/${{job}}", absent: true}, {object: "persistentvolumeclaim/data-${{job}}", absent: "${{is_gone}}"}]
expect: {outcome: Unfinished}
---
kind: Test
name: jobset-keeps-its-claim-through-a-restart
tags: [volumes, restarts]
played: true
lint: false
job: jobs/two.yaml
roles: {leader: {template: {spec: {template: {spec: {containers: [{name: main, volumeMounts: [{name: data, mountPath: /data}]}]}}}}}}
patch:
  spec:
    failurePolicy: {maxRestarts: 1}
    volumeClaimPolicies:
      - templates: [{metadata: {name: data}, spec: {accessModes: [ReadWriteOnce], storageClassName: "", resources: {requests: {storage: 1Mi}}}}]
steps:
  - {patch: {metadata: {labels: {made: first}}}, object: "persistentvolumeclaim/data-${{job}}"}
  - play: {exit: leader-0, code: 1}
  - wait:
      replica: leader-0
      match:
        metadata: {labels: {jobset.sigs.k8s.io/restart-attempt: 1}}
        spec: {volumes: {$exactly: [{name: data, persistentVolumeClaim: {claimName: "data-${{job}}"}}]}}
  - {patch: {spec: {volumeClaimPolicies: [{retentionPolicy: {whenDeleted: Retain}, templates: []}]}}, refused: immutable}
expect:
  outcome: Unfinished
  objects: [{object: "persistentvolumeclaim/data-${{job}}", match: {metadata: {labels: {made: first}}}}]
---
kind: Test
name: jobset-with-${{case}}-is-refused
tags: [volumes, api]
parameters:
  - {case: a-claim-that-nothing-mounts, first: {name: data}, second: {name: other}, volumes: null, says: volumeMount}
  - {case: two-claims-of-one-name, first: {name: data}, second: {name: data}, volumes: null, says: unique}
  - {case: a-claim-in-a-namespace, first: {name: data}, second: {name: more, namespace: other}, volumes: null, says: namespace}
  - {case: a-claim-named-as-a-volume, first: {name: data}, second: {name: more}, volumes: [{name: more, emptyDir: {}}], says: conflicts}
  - {case: a-claim-that-exists-and-would-be-deleted, first: {name: data}, second: {name: old}, volumes: null, says: must be retain}
  - {case: too-long-a-claim-name, first: {name: data}, volumes: null, says: too long,
     second: {name: a-name-of-sixty-two-characters-leaves-no-room-for-the-jobsets-x}}
lint: false
job: jobs/two.yaml
manifests:
  - apiVersion: v1
    kind: PersistentVolumeClaim
    metadata: {name: "old-${{job}}"}
    spec: &claim {accessModes: [ReadWriteOnce], storageClassName: "", volumeMode: Filesystem, resources: {requests: {storage: 1Mi}}}
roles:
  leader: {template: {spec: {template: {spec: {volumes: "${{volumes}}", containers: [{name: main, volumeMounts: [
    {name: data, mountPath: /data}, {name: more, mountPath: /more}, {name: old, mountPath: /old}]}]}}}}}
patch:
  spec:
    volumeClaimPolicies:
      - templates: [{metadata: "${{first}}", spec: *claim}]
      - templates: [{metadata: "${{second}}", spec: *claim}]
expect: {refused: "${{says}}"}
---
kind: Test
name: jobset-uses-a-retained-claim-again
tags: [volumes]
played: true
lint: false
job: jobs/two.yaml
manifests:
  - apiVersion: v1
    kind: PersistentVolumeClaim
    metadata: {name: "data-${{job}}", labels: {made: first}}
    spec: &claim {accessModes: [ReadWriteOnce], storageClassName: "", volumeMode: Filesystem, resources: {requests: {storage: 1Mi}}}
roles: {leader: {template: {spec: {template: {spec: {containers: [{name: main, volumeMounts: [{name: data, mountPath: /data}]}]}}}}}}
patch: {spec: {volumeClaimPolicies: [{retentionPolicy: {whenDeleted: Retain}, templates: [{metadata: {name: data}, spec: *claim}]}]}}
steps:
  - wait: {replica: leader-0, match: {spec: {volumes: [{persistentVolumeClaim: {claimName: "data-${{job}}"}}]}}}
expect:
  outcome: Unfinished
  objects: [{object: "persistentvolumeclaim/data-${{job}}", match: {metadata: {labels: {made: first}, ownerReferences: null}}}]
