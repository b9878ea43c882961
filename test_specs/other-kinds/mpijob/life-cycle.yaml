kind: Include
files: [../../conformance/life-cycle.yaml]
tag: one-role
prefix: mpijob-
variables: {decider: Launcher, other: Worker, roles_at: mpiReplicaSpecs}
---
kind: Include
files: [../../conformance/life-cycle.yaml]
tag: two-roles
prefix: mpijob-
variables: {decider: Launcher, other: Worker, roles_at: mpiReplicaSpecs}
