"""Find the mistakes in a PyTorchJob that its description cannot express."""

from collections.abc import Iterator

from harness.model.objects import Json, dig
from harness.specs.kinds.replica_specs import ReplicaSpecsRules
from harness.specs.problems import FieldProblem


class PyTorchJobRules(ReplicaSpecsRules):
    def find_problems(self, job: Json) -> Iterator[FieldProblem]:
        yield from super().find_problems(job)
        at = ("spec", "elasticPolicy")
        elastic = dig(job, *at)
        if dig(elastic, "rdzvConf") == []:
            yield (*at, "rdzvConf"), "Kubeflow's operator panics on an empty rdzvConf; leave it out"
        least, most = dig(elastic, "minReplicas"), dig(elastic, "maxReplicas")
        if isinstance(least, int) and isinstance(most, int) and least > most:
            yield (*at, "minReplicas"), f"minReplicas is above maxReplicas, which is {most}"
