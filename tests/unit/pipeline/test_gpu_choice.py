from dataclasses import replace
from types import SimpleNamespace

import pytest

from harness.clusters.embedded import gpu_driver
from harness.config.settings import Settings
from harness.pipeline.builds.cases import fit_spec
from harness.pipeline.builds.gpu_choice import choose_gpus
from tests.support import specs


@pytest.mark.parametrize(
    ("asked", "cards", "given", "chosen"),
    [
        (8, 1, {"fit": True}, "share:8"),
        (8, 2, {"fit": True}, "auto"),
        (8, 0, {"fit": True}, "auto"),
        (8, 1, {}, "auto"),
        (8, 1, {"fit": True, "gpus": "none"}, "none"),
        (0, 1, {"fit": True}, "none"),
    ],
)
def test_gpus_are_shared_only_for_a_fitted_job_that_wants_more(asked, cards, given, chosen, monkeypatch):
    monkeypatch.setattr(gpu_driver, "find_driver", lambda *_: SimpleNamespace(gpus=range(cards)) if cards else None)
    limits = {"nvidia.com/gpu": asked} if asked else {}
    settings = Settings(**{"gpus": "auto"} | given)
    spec = replace(specs.loaded(), job=specs.job(replicas=4, resources={"limits": limits}))
    assert choose_gpus(settings, [fit_spec(spec, settings)], is_open_ended=False) == chosen
