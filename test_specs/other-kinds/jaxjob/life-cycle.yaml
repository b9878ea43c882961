kind: Include
files: [../../conformance/life-cycle.yaml]
tag: one-role
prefix: jaxjob-
variables: {decider: Worker, other: Worker, roles_at: jaxReplicaSpecs}
---
kind: Include
files: [../../conformance/life-cycle.yaml]
tag: lost-node
prefix: jaxjob-
variables: {decider: Worker, other: Worker, roles_at: jaxReplicaSpecs}
