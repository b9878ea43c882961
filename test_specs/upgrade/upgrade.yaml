# harness/tools/upgrade runs these together, around one upgrade. Each is run for every kind that both releases serve,
# with that kind's smallest job in place of the one here. Its tag is the state in which the upgrade finds the job.
kind: Test
name: upgrade-applies-the-new-release
description: The release under test is applied over the earlier one, and becomes ready.
job: jobs/smallest.yaml
played: true
---
kind: Test
name: upgrade-leaves-running-jobs-alone
description: A running job keeps its pods, and succeeds when they do.
tags: [running]
job: jobs/smallest.yaml
played: true
---
kind: Test
name: upgrade-lets-suspended-jobs-resume
description: A job that ran and was suspended gets no pod until it is resumed, and then succeeds.
tags: [suspended]
job: jobs/smallest.yaml
played: true
tolerates: [job-suspended]
---
kind: Test
name: upgrade-lets-queued-jobs-start
description: A job that has never run waits in Kueue, or else is submitted suspended. Once it is let go, it succeeds.
tags: [queued]
job: jobs/smallest.yaml
played: true
tolerates: [job-suspended, queue-not-admitted]
---
kind: Test
name: upgrade-leaves-finished-jobs-finished
description: A job that has succeeded stays so, and gets no new pod.
tags: [finished]
job: jobs/smallest.yaml
played: true
---
kind: Test
name: upgrade-leaves-failed-jobs-failed
description: A job that has failed stays so, and gets no new pod.
tags: [failed]
job: jobs/smallest.yaml
played: true
expect: {outcome: Failed}
---
kind: Test
name: upgrade-lets-new-jobs-run
description: A job that is submitted after the upgrade succeeds.
tags: [new]
job: jobs/smallest.yaml
played: true
