# This says how a search recognises the bug of a bundled test's known failure, by the operator's API, the suite and
# the test. It is never used to draw scenarios. `breaks` has invariants and their ways, `needs` has traits, and
# `panics` matches the lines that the bug leaves in the operator's log.
kubeflow.org/v1:
  races:
    a-failure-is-not-forgotten-when-its-status-write-fails:
      - breaks:
          - a-replica-that-has-ended-stays-ended:*-forgotten
          - a-healthy-pod-is-left-alone:deleted
          - the-backoff-limit-is-kept:replaced
          - a-finished-job-keeps-what-its-policy-says:service
        needs: [backoffLimit, cleanPodPolicy, fail, broken *|stale job]
    nothing-is-made-for-a-failed-job-while-its-watch-lags:
      - breaks: ["nothing-is-made-after-the-end:made", "nothing-is-made-in-a-loop:*"]
        needs: [stale job]
      # On a busy operator, the job's watch lags by itself.
      - breaks: ["nothing-is-made-after-the-end:made"]
        needs: [cleanPodPolicy|delete replica|restartPolicy]
    a-ttl-spares-a-new-job-of-the-same-name:
      - breaks: ["only-its-ttl-deletes-a-job:*"]
        needs: [ttlSecondsAfterFinished, resubmit]
    a-failure-is-stored-before-a-ttl-of-0-deletes-the-job:
      - breaks: ["only-its-ttl-deletes-a-job:deleted"]
        needs: [ttlSecondsAfterFinished=0, backoffLimit|activeDeadlineSeconds]
    a-service-is-cleaned-up-though-its-deletion-fails-once:
      - breaks: ["a-finished-job-keeps-what-its-policy-says:service"]
        needs: [cleanPodPolicy, broken *|stale *|delete replica|restartPolicy|scale]
      - breaks: ["a-suspended-job-has-nothing:service"]
        needs: [broken *|stale *|delete replica|restartPolicy|scale]
    a-pod-is-created-once-while-the-pod-watch-lags:
      - breaks: ["nothing-is-created-twice:again"]
    a-job-has-one-outcome-when-a-failure-and-a-success-are-seen-together:
      - breaks: ["a-finished-job-has-one-outcome-and-its-time:both"]
        needs: [succeed|terminate]
    a-worker-that-has-succeeded-does-not-run-again:
      - breaks: ["a-replica-that-has-ended-stays-ended:succeeded-removed"]
        needs: [succeed, delete replica]
    resuming-while-pods-still-stop-does-not-fail-the-job:
      - breaks: ["a-failure-has-a-cause:stopping"]
        needs: [linger, suspend|scale]
    a-job-that-fails-while-restarting-has-a-completion-time:
      - breaks: ["a-finished-job-has-one-outcome-and-its-time:no-time"]
        needs: [restartPolicy=ExitCode, fail]
    scaling-down-past-a-worker-that-has-succeeded-does-not-end-the-job:
      - breaks: ["a-success-has-a-cause:early"]
        needs: [succeed|terminate, scale]
    a-quiet-job-meets-its-deadline:
      - breaks: ["timers-fire:deadline"]
        needs: [activeDeadlineSeconds]
    a-failure-ends-the-job-while-another-role-restarts:
      - breaks: ["a-job-ends-when-its-pods-decide:failure"]
        needs: [restartPolicy, fail]
    scaling-down-makes-no-pod-below-one-that-still-stops:
      - breaks: ["only-the-jobs-replicas-are-made:spare", "nothing-is-made-in-a-loop:*"]
        needs: [scale, linger|broken *|stale *|delete *|restartPolicy]
        # A dynamic worker's TF_CONFIG looks its own index up, and the operator recovers from that.
        panics: '"tfjob-controller".*runtime error: index out of range \[\d+\] with length \d+'
    a-role-with-no-replicas-gets-no-pod:
      - breaks:
          - only-the-jobs-replicas-are-made:spare
          - nothing-is-made-in-a-loop:*
          - the-operator-comes-to-rest:busy
          - a-running-job-has-its-replicas:spare-*
          - a-success-has-a-cause:early
        needs: [scale to 0]
    a-role-that-is-removed-loses-its-pods:
      - breaks: ["a-running-job-has-its-replicas:spare-*", "a-running-job-has-its-replicas:count"]
        needs: [remove role]
    a-worker-that-exits-with-0-when-suspended-has-not-succeeded:
      - breaks: ["a-success-has-a-cause:stopped"]
        needs: [terminate]
    an-init-container-that-fails-for-good-fails-the-job:
      - breaks: ["a-replica-that-has-ended-stays-ended:failed-forgotten"]
        needs: [restartPolicy=ExitCode, fail_init]
    restarts-of-an-init-container-count-towards-the-backoff-limit:
      - breaks: ["the-backoff-limit-is-kept:pending"]
        needs: [fail_init]
    replaced-pods-count-towards-the-backoff-limit:
      - breaks: ["the-backoff-limit-is-kept:replaced"]
        needs: [restartPolicy]
    another-service-of-a-replicas-name-is-not-deleted:
      - breaks: ["other-objects-are-left-alone:deleted"]
        needs: [other service]
    a-pod-is-made-though-its-creation-times-out:
      - breaks: ["a-running-job-has-its-replicas:no-*"]
        needs: [timeout, broken create *]
kubeflow.org/v2beta1:
  mpijob:
    mpijob-that-is-suspended-and-scaled-down-at-once-keeps-no-worker:
      - breaks: ["a-suspended-job-has-nothing:pod", "a-finished-job-keeps-what-its-policy-says:pod"]
        needs: [scale, suspend|cleanPodPolicy]
    mpijob-is-suspended-though-a-write-of-its-launcher-fails:
      - breaks: ["a-suspended-job-has-nothing:pod", "a-running-job-has-its-replicas:no-pod"]
        needs: [suspend, broken update jobs]
    mpijob-that-an-eviction-has-failed-is-cleaned-up:
      - breaks:
          - a-finished-job-has-one-outcome-and-its-time:*
          - a-finished-job-keeps-what-its-policy-says:pod
          - nothing-is-made-after-the-end:made
        needs: [evict]
trainer.kubeflow.org/v1alpha1:
  trainjob:
    trainjob-past-its-deadline-gets-no-jobset-while-its-watch-lags:
      - breaks: ["nothing-is-made-in-a-loop:*", "nothing-is-made-after-the-end:made", "one-pod-for-each-replica:twice"]
        needs: [activeDeadlineSeconds]
    trainjob-stays-failed-when-its-jobset-is-deleted:
      - breaks: ["an-outcome-is-final:*"]
        needs: [fail|delete replica, delete object]
