# Every pair of values of the roles, their counts, and the restart, success, clean-up and dynamic policies is in some
# row. In each, a worker is killed, and then the job is played to its end. The strict invariants judge the whole.
kind: Test
name: combination-${{row}}-answers-a-killed-worker
tags: [combinations]
parameters:
  - {row: 1, roles: {Master: 1, PS: 3, Evaluator: 3, Worker: 3}, restart: OnFailure, killed: worker-2, becomes: Running,
     success: "", clean_up: Running, dynamic: true, then: {play: {exit: master-0}}, end: Succeeded}
  - {row: 2, roles: {Worker: 1}, restart: Never, killed: worker-0, becomes: Failed,
     success: AllWorkers, clean_up: All, dynamic: true, then: {hold: {condition: Created}}, end: Created}
  - {row: 3, roles: {Worker: 2}, restart: ExitCode, killed: worker-1, becomes: Pending,
     success: "", clean_up: None, dynamic: false, then: {play: {exit: worker-0}}, end: Succeeded}
  - {row: 4, roles: {Chief: 1, Worker: 3}, restart: Never, killed: worker-2, becomes: Failed,
     success: AllWorkers, clean_up: None, dynamic: false, then: {wait: {condition: Failed}}, end: Failed}
  - {row: 5, roles: {PS: 1, Worker: 1}, restart: OnFailure, killed: worker-0, becomes: Running,
     success: "", clean_up: All, dynamic: false, then: {play: {exit: worker-0}}, end: Succeeded}
  - {row: 6, roles: {PS: 2, Worker: 2}, restart: ExitCode, killed: worker-1, becomes: Pending,
     success: AllWorkers, clean_up: Running, dynamic: true, then: {play: {exit: worker}}, end: Succeeded}
  - {row: 7, roles: {Chief: 1, Worker: 1}, restart: ExitCode, killed: worker-0, becomes: Pending,
     success: "", clean_up: Running, dynamic: true, then: {play: {exit: chief-0}}, end: Succeeded}
  - {row: 8, roles: {Master: 1, PS: 2, Evaluator: 2, Worker: 2}, restart: Never, killed: worker-1, becomes: Failed,
     success: AllWorkers, clean_up: Running, dynamic: false, then: {wait: {condition: Failed}}, end: Failed}
  - {row: 9, roles: {Master: 1, PS: 1, Evaluator: 1, Worker: 1}, restart: OnFailure, killed: worker-0, becomes: Running,
     success: AllWorkers, clean_up: None, dynamic: true, then: {play: {exit: master-0}}, end: Succeeded}
  - {row: 10, roles: {Master: 1, PS: 3, Evaluator: 3, Worker: 3}, restart: ExitCode, killed: worker-2, becomes: Pending,
     success: AllWorkers, clean_up: All, dynamic: false, then: {play: {exit: master-0}}, end: Succeeded}
  - {row: 11, roles: {Chief: 1, Worker: 2}, restart: OnFailure, killed: worker-1, becomes: Running,
     success: "", clean_up: All, dynamic: false, then: {play: {exit: chief-0}}, end: Succeeded}
  - {row: 12, roles: {PS: 3, Worker: 3}, restart: Never, killed: worker-2, becomes: Failed,
     success: "", clean_up: None, dynamic: true, then: {play: {exit: worker-0}}, end: Succeeded}
  - {row: 13, roles: {Worker: 3}, restart: OnFailure, killed: worker-2, becomes: Running,
     success: "", clean_up: Running, dynamic: true, then: {play: {exit: worker-0}}, end: Succeeded}
played: true
job: jobs/combination.yaml
roles: ${{roles}}
patch:
  spec:
    successPolicy: ${{success}}
    enableDynamicWorker: ${{dynamic}}
    runPolicy: {cleanPodPolicy: "${{clean_up}}"}
steps:
  - play: {start: all}
  - wait: {replica: "${{killed}}", phase: Running}
  - play: {exit: "${{killed}}", code: 137}
  - wait: {replica: "${{killed}}", phase: "${{becomes}}"}
  - ${{then}}
expect: {outcome: Any, invariants: strict, objects: [{condition: "${{end}}"}]}
