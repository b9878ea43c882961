"""One pass over one job: from what exists to what should be done. No I/O."""

from collections import Counter
from collections.abc import Iterator

from reference_operator import pods, pytorch, replicas
from reference_operator.api import Json
from reference_operator.events import Event
from reference_operator.job import PYTORCH, Job, Role
from reference_operator.status import Status


class Decision:
    def __init__(self, job: Job, owned_pods: dict[str, Json], owned_services: dict[str, Json], now: float) -> None:
        self.job, self.pods, self.services = job, owned_pods, owned_services
        self.status = Status(job.kind.name, job.raw.get("status", {}), now)
        self.create: list[Json] = []
        self.delete: list[Json] = []
        self.events: list[Event] = []
        # These are the metrics to increment.
        self.counts: list[str] = []
        self.again_in: float | None = None

        if self.status.set("Created", f"{job.kind.name} {job.name} is created."):
            self.counts.append("created")
        if self.status.is_final:
            self.clean_up()
            self.expire()
        elif job.run_policy.get("suspend"):
            self.suspend()
        else:
            self.run()

    def run(self) -> None:
        self.start()
        self.remember_successes()
        if exceeded := self.limit_exceeded():
            self.finish("Failed", f"Job {self.job.name} has failed because {exceeded}")
            return
        self.remove_surplus()
        for role in self.job.roles.values():
            self.add_missing(role)
            counts = Counter(filter(None, map(pods.tally, self.pods_of(role))))
            counts.update("succeeded" for name in self.names_of(role) if name in self.succeeded - self.pods.keys())
            for_scaling = {"selector": pytorch.selector(self.job, role)} if self.job.kind == PYTORCH else {}
            self.status.raw["replicaStatuses"][role.name] = {**counts, **for_scaling}
        self.report_pods()
        if failure := next(self.failures(), None):
            self.finish("Failed", failure)
        elif self.has_succeeded():
            self.finish("Succeeded", f"{self.job.title} successfully completed.")
        elif not self.replace_failed() and self.is_running():
            self.status.set("Running", f"{self.job.title} is running.")

    def announce(self, severity: str, what: str, message: str) -> None:
        self.events.append(Event(severity, f"{self.job.kind.name}{what}", message))

    def names_of(self, role: Role) -> list[str]:
        return [self.job.replica_name(role, index) for index in range(role.replicas)]

    def pods_of(self, role: Role) -> list[Json]:
        """Leave out the pods that we are stopping, whose end says nothing about the job."""
        return [self.pods[name] for name in self.names_of(role) if name in self.pods and not self.is_stopping(name)]

    def is_stopping(self, name: str) -> bool:
        return self.pods[name]["metadata"]["uid"] in self.status.raw.get("stoppingPods", [])

    def stop(self, *names: str) -> None:
        """Remove replicas. The status says which pods we stop, so that a later pass does not take them for lost."""
        stopping = [name for name in self.pods if name in names or self.is_stopping(name)]
        self.status.keep_list("stoppingPods", (self.pods[name]["metadata"]["uid"] for name in stopping))
        self.remove(*names)
        self.delete += [self.pods[name] for name in stopping if name not in names]

    @property
    def succeeded(self) -> set[str]:
        return set(self.status.raw.get("succeededPods", []))

    def remember_successes(self) -> None:
        """Keep them in the status, since a drain or the garbage collector may remove a pod that has ended."""
        roles = self.job.roles.values()
        seen = {
            pod["metadata"]["name"] for role in roles for pod in self.pods_of(role) if pods.tally(pod) == "succeeded"
        }
        self.status.keep_list(
            "succeededPods", (self.succeeded | seen) & {n for role in roles for n in self.names_of(role)}
        )

    def start(self) -> None:
        if self.status.has("Suspended"):
            message = f"{self.job.kind.name} {self.job.name} is resumed."
            self.status.set("Suspended", message, value="False", reason="Resumed")
            self.announce("Normal", "Resumed", message)
            self.status.stamp("startTime")
        elif "startTime" not in self.status.raw:
            self.status.stamp("startTime")

    def limit_exceeded(self) -> str | None:
        limit, deadline = (self.job.run_policy.get(key) for key in ("backoffLimit", "activeDeadlineSeconds"))
        restarts = sum(map(pods.restarts, self.pods.values()))
        if limit is not None and (restarts >= max(limit, 1) or self.count_retried() > limit):
            return "it has reached the specified backoff limit"
        if deadline is not None:
            self.again_in = deadline - self.status.seconds_since("startTime")
            if self.again_in <= 0:
                return "it was active longer than specified deadline"
        return None

    def count_retried(self) -> int:
        """Count the failed pods that call for a replacement. The status remembers those that have gone."""
        roles = self.job.roles.values()
        failed = (pod["metadata"]["uid"] for r in roles for pod in self.pods_of(r) if pods.needs_replacing(pod, r))
        retried = {*self.status.raw.get("retriedPods", []), *failed}
        self.status.keep_list("retriedPods", retried)
        return len(retried)

    def add_missing(self, role: Role) -> None:
        for index in range(role.replicas):
            name = self.job.replica_name(role, index)
            if name not in self.services:
                self.create.append(replicas.service(self.job, role, index))
            if name not in self.pods and name not in self.succeeded:
                self.create.append(replicas.pod(self.job, role, index))
                if role.template["spec"].get("restartPolicy"):
                    message = "The role's restartPolicy takes the place of the one in its pod template."
                    self.events.append(Event("Warning", "SetPodTemplateRestartPolicy", message))

    def remove_surplus(self) -> None:
        wanted = {name for role in self.job.roles.values() for name in self.names_of(role)}
        self.stop(*(self.pods.keys() | self.services.keys()) - wanted)

    def remove(self, *names: str) -> None:
        # A service goes first, because under some policies only its pod would lead a later pass to it.
        self.delete += [owned[name] for name in names for owned in (self.services, self.pods) if name in owned]

    def report_pods(self) -> None:
        for name, pod in self.pods.items():
            self.events += [Event("Warning", reason, message) for reason, message in pods.troubles(pod)]
            if (code := pods.exit_code(pod, self.job.kind.container)) is not None:
                message = f"Pod: {self.job.namespace}.{name} exited with code {code}"
                self.events.append(Event("Normal", "ExitedWithCode", message))

    def failures(self) -> Iterator[str]:
        for role in self.job.roles.values():
            failed = [p for p in self.pods_of(role) if pods.tally(p) == "failed" and not pods.needs_replacing(p, role)]
            if role.restart_policy == "ExitCode" and any(pods.phase(pod) == "Failed" for pod in failed):
                yield f'job "{self.job.name}" is failing because "{role.name}" replica(s) failed.'
            elif failed and not self.job.can_lose_pods_of(role):
                yield f"{self.job.title} has failed because {len(failed)} {role.name} replica(s) failed."

    def has_succeeded(self) -> bool:
        if not (role := self.job.deciding_role):
            return False
        first_decides = self.job.kind != PYTORCH and self.job.spec.get("successPolicy") != "AllWorkers"
        count = 1 if first_decides and role.name == "Worker" else role.replicas
        enough = any if "elasticPolicy" in self.job.spec else all
        return enough(name in self.succeeded for name in self.names_of(role)[:count])

    def is_running(self) -> bool:
        role = self.job.deciding_role
        return role is not None and "active" in map(pods.tally, self.pods_of(role))

    def replace_failed(self) -> bool:
        """Restart a pod by deleting it. A later pass finds it missing."""
        failed = [(r, pod) for r in self.job.roles.values() for pod in self.pods_of(r) if pods.needs_replacing(pod, r)]
        for role, pod in failed:
            message = f"job {self.job.name} is restarting because {role.name} replica(s) failed."
            self.status.set("Restarting", message)
            self.announce("Warning", "Restarting", message)
            self.counts.append("restarted")
            self.delete.append(pod)
        return bool(failed)

    def finish(self, kind: str, message: str) -> None:
        self.create.clear()
        self.status.finish(kind, message)
        self.announce("Normal", kind, message)
        self.counts.append("successful" if kind == "Succeeded" else "failed")

    def suspend(self) -> None:
        self.status.keep_list("succeededPods", [])
        self.stop(*self.pods.keys() | self.services.keys())
        for counts in self.status.raw["replicaStatuses"].values():
            counts.pop("active", None)
        message = f"{self.job.kind.name} {self.job.name} is suspended."
        if self.status.has("Running"):
            self.status.set("Running", message, value="False", reason="Suspended")
        if self.status.set("Suspended", message):
            self.announce("Normal", "Suspended", message)

    def clean_up(self) -> None:
        policy = self.job.run_policy.get("cleanPodPolicy", "None")
        if policy == "Running":
            self.remove(*(name for name, pod in self.pods.items() if pods.phase(pod) in ("Pending", "Running")))
        elif policy != "None":
            self.remove(*self.pods.keys() | self.services.keys())
        for counts in self.status.raw["replicaStatuses"].values():
            if self.status.has("Succeeded") and "active" in counts:
                counts["succeeded"] = counts.get("succeeded", 0) + counts.pop("active")

    def expire(self) -> None:
        ttl = self.job.run_policy.get("ttlSecondsAfterFinished")
        if ttl is None or self.job.run_policy.get("suspend"):
            return
        self.again_in = ttl - self.status.seconds_since("completionTime")
        if self.again_in <= 0:
            self.delete.append(self.job.raw)
            self.counts.append("deleted")
