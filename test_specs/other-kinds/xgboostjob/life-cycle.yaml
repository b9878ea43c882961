kind: Include
files: [../../conformance/life-cycle.yaml]
prefix: xgboostjob-
variables: {decider: Master, other: Worker, roles_at: xgbReplicaSpecs}
