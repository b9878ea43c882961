kind: Test
name: mpijob-all-reduce
description: mpirun reaches two workers over SSH, with the keys, names and host file that the operator has made.
tags: [framework]
requires: [builtin-images]
job:
  apiVersion: kubeflow.org/v2beta1
  kind: MPIJob
  metadata: {name: sum}
  spec:
    sshAuthMountPath: /tmp/.ssh
    launcherCreationPolicy: WaitForWorkersReady
    runPolicy: {cleanPodPolicy: Running, backoffLimit: 0}
    mpiReplicaSpecs:
      Launcher:
        restartPolicy: Never
        template:
          spec:
            automountServiceAccountToken: false
            containers:
              - name: launcher
                image: builtin:mpi
                command:
                  - bash
                  - -c
                  - |
                    # A worker's name resolves a moment after it is ready, and mpirun would not try again.
                    while read -r host _; do
                      until ssh -n "$host" true; do sleep 1; done
                    done < /etc/mpi/hostfile
                    exec mpirun python -m mpi_workloads.all_reduce
                resources: &small {requests: {cpu: 50m, memory: 64Mi}, limits: {cpu: "1", memory: 256Mi}}
                securityContext: &restricted
                  runAsNonRoot: true
                  allowPrivilegeEscalation: false
                  capabilities: {drop: [ALL]}
                  seccompProfile: {type: RuntimeDefault}
      Worker:
        replicas: 2
        template:
          spec:
            automountServiceAccountToken: false
            terminationGracePeriodSeconds: 1
            containers:
              - name: worker
                image: builtin:mpi
                readinessProbe: {tcpSocket: {port: 2222}, periodSeconds: 1}
                resources: *small
                securityContext: *restricted
expect:
  outcome: Succeeded
  logs:
    - {replica: launcher-0, matches: '^rank 0 on ${{job}}-worker-0: all-reduce over 2 processes: \[11, 22, 33\]$'}
    - {replica: launcher-0, matches: '^rank 1 on ${{job}}-worker-1: all-reduce over 2 processes: \[11, 22, 33\]$'}
