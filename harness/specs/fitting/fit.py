"""Fit a spec. This asks no cluster, and changes only copies."""

from dataclasses import replace

from harness.specs.fitting.target import Target
from harness.specs.schema.spec import Spec


def fit(spec: Spec, target: Target) -> Spec:
    """Return the spec fitted afresh, from what was written."""
    spec = spec.original or spec
    if spec.is_bundled or spec.declared.played or spec.declared.expect.refused:
        return spec
    return replace(spec.changed([]), is_fitted=True, may_lose_gpus=target.nodes is None)
