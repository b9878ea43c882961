"""Fit a spec to the cluster as it is now."""

from dataclasses import replace

from harness.kube.client import Kube
from harness.model.objects import Json
from harness.runner.setup.context import RunContext
from harness.specs.fitting.fit import fit
from harness.specs.schema.spec import Spec


def fit_to_cluster(kube: Kube, spec: Spec, nodes: list[Json], context: RunContext) -> Spec:
    if not context.fit:
        return spec
    return fit(spec, replace(context.fit, nodes=tuple(nodes)))
