kind: Include
files: [../../conformance/life-cycle.yaml]
prefix: paddlejob-
variables: {decider: Master, other: Worker, roles_at: paddleReplicaSpecs}
