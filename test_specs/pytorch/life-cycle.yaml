kind: Include
files: [../conformance/life-cycle.yaml]
prefix: pytorch-
variables: {decider: Master, other: Worker, roles_at: pytorchReplicaSpecs}
