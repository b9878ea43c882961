"""The fixtures learn their jobs one by one, so they can only tell a misspelt claim by its likeness."""

from pathlib import Path
from types import SimpleNamespace

import pytest

from harness.config import settings
from harness.model.failures import HarnessError
from harness.pipeline.drivers.session import Session
from tests.e2e.test_supplies import claim, make_job


class StoppedSession(Session):
    def run_spec(self, spec, name):
        raise InterruptedError


@pytest.mark.parametrize(
    ("given", "raised"),
    [(["dataset"], HarnessError), (["dataset", "datasets"], InterruptedError), (["models"], InterruptedError)],
)
def test_a_misspelt_claim_is_refused_and_another_jobs_is_not(given, raised):
    session = StoppedSession(SimpleNamespace(settings=settings.load({"claim": [f"{name}=data" for name in given]})))

    with pytest.raises(raised):
        session.run(make_job("", {"a": claim("datasets")}), Path.cwd(), {})
