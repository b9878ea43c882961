"""Raise the operator's own limit on requests for the length of a search, where its flags for that are known."""

from harness.host.deadline import Deadline
from harness.host.patterns import is_found
from harness.operators.control import OperatorControl
from harness.operators.logs import OperatorLogs
from harness.pipeline.builds import undo
from harness.pipeline.builds.build import Build
from harness.pipeline.steps import known_failures
from harness.specs.schema.steps import OperatorChange

# A scenario takes about 20 writes. Training Operator allows itself that many in a second, and MPI Operator 5.
# An operator that lacks these flags would not start with them.
_HAS_THE_FLAGS = r"v1\.9\.4|v1-93c5489|mpi-operator.*0\.8\.0"
FLAGS = ("--kube-api-qps=200", "--kube-api-burst=400")


def can_be_raised(build: Build) -> bool:
    return any(is_found(_HAS_THE_FLAGS, name) for name in known_failures.list_operator_names(build))


def raise_limit(build: Build, name: str, deadline: Deadline) -> None:
    """Start the operator again with the flags. Teardown puts it back."""
    settings = build.settings
    guard = undo.open_guard(build, name, settings.site, deadline)
    installation = build.state.installation()
    logs = OperatorLogs(build.plan.started_at, build.folder.save_artifact, known_panics=installation.known_panics)
    operator = OperatorControl(
        guard.scope.kube, installation, settings.namespace or "default", settings.site,
        build.state.loaded_images(), build.state.store, logs, build.queues,
    )  # fmt: skip
    # This saves the log of the pod that goes.
    with operator.expect_restore(deadline):
        operator.roll_out(OperatorChange(args=FLAGS))
