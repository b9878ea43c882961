import re
from pathlib import Path

import pytest
from typer.testing import CliRunner

from harness.cli import app
from harness.clusters import providers
from harness.config import settings, settings_page
from harness.host import dirs
from harness.model.failures import HarnessError
from harness.model.outcomes import WAIT_READY
from harness.pipeline.builds.plan import make_plan


def test_flags_outrank_variables_which_outrank_the_file(monkeypatch):
    Path("harness.toml").write_bytes('parallel = 1\r\ntimeout = 1\r\njob-name = "a"\r\n'.encode("utf-8-sig"))
    monkeypatch.setenv("TFJOB_HARNESS_PARALLEL", "2")
    monkeypatch.setenv("TFJOB_HARNESS_TIMEOUT", "2")
    monkeypatch.setenv("TFJOB_HARNESS_SELECT", "x,y")
    chosen = settings.load({"parallel": 3, "timeout": None})
    assert (chosen.job_name, chosen.timeout, chosen.parallel, chosen.select) == ("a", 2, 3, ("x", "y"))


@pytest.mark.parametrize(
    ("content", "expected"),
    [
        ("paralel = 2", "paralel: unknown key; did you mean parallel? (in harness.toml)"),
        ("parallel = 0", "parallel: should be greater than or equal to 1"),
        ("parallel =", "not valid TOML"),
        ("results = 's3://bucket'", "should be a folder or a gs:// address"),
        ("results = 'gs://bucket/../up'", "should look like gs://BUCKET"),
        ("job_name = '../up'", "job_name: should be up to 100 letters"),
        ("job_type = 'presubmit'", "needs the settings repo"),
        ("kubeconfig = 'x'", "--kubeconfig is only for --cluster"),
        ("version = 2", "version 1 only"),
    ],
)
def test_a_bad_setting_is_refused_with_the_reason(content, expected):
    Path("harness.toml").write_text(content)
    with pytest.raises(HarnessError) as raised:
        settings.load({})
    assert expected in raised.value.failure.summary
    assert raised.value.failure.exit_code == 2


def test_prows_variables_are_read_and_jenkins_are_not(monkeypatch):
    for name, value in {"JOB_NAME": "pull-e2e", "REPO_OWNER": "org", "REPO_NAME": "repo", "PULL_NUMBER": "5"}.items():
        monkeypatch.setenv(name, value)
    assert settings.load({}).job.builds_folder == "logs/tfjob-e2e"
    monkeypatch.setenv("JOB_TYPE", "presubmit")
    assert settings.load({}).job.builds_folder == "pr-logs/pull/org_repo/5/pull-e2e"


def test_the_settings_page_is_up_to_date():
    page = dirs.get_bundled("docs", "settings.md").read_text()
    assert page == settings_page.render_page(page), "run: python -m harness.config.settings_page docs/settings.md"


RELEASED_FLAGS = """
    cluster kubeconfig context namespace allow-disruptive gke-project gke-zone gke-gpu gke-cluster kind-node-image
    kubernetes-version operator operator-image operator-build operator-values operator-namespace
    operator-fault load-image select tag var require results job-name timeout ready-timeout parallel retries
    fail-on-flaky repeat rerun-failed reuse keep offline airflow
"""


def test_run_has_every_released_flag():
    listed = re.findall(r"^  --([\w-]+)", CliRunner().invoke(app, ["run", "--help"]).output, re.MULTILINE)
    assert set(RELEASED_FLAGS.split()) <= set(listed)


@pytest.mark.parametrize(
    ("given", "expected"),
    [
        ({"cluster": "gke", "reuse": True}, "--reuse is only for --cluster embedded or kind"),
        ({"cluster": "gke"}, "--cluster gke needs --gke-project"),
        ({"nodes": 1, "namespace": "ours"}, "--namespace is only for --cluster gke or existing"),
        ({"cluster": "embedded", "kubernetes_version": "1.28.1"}, "no Kubernetes 1.28.1, only 1.29.4, 1.30.3"),
        ({"kubernetes_version": "1.3"}, "no Kubernetes 1.3, only 1.29.4, .*; kind needs a full --kubernetes-version"),
        ({"cluster": "kind", "kubernetes_version": "1.34"}, "kind needs a full --kubernetes-version"),
        ({"cluster": "kind", "gpus": "fake:1"}, "--gpus is only for --cluster embedded"),
        ({"cluster": "existing", "nodes": 2}, "--nodes is only for --cluster embedded or kind"),
        ({"gpus": "fake:0"}, "should be auto, none, share:N"),
        ({"mount": ["data:relative"]}, "absolute path for AT"),
        ({"mount": ["data:/data:write"]}, "should look like DIR"),
        ({"mount": ["data:/usr"]}, "which the nodes need"),
        ({"mount": ["data:/data/../var/lib/kubelet/pods"]}, "which the nodes need"),
        ({"addon": ["reference"]}, "should be kueue, volcano, pod-groups, or the source"),
    ],
)
def test_a_provider_takes_only_the_settings_in_its_row(given, expected):
    with pytest.raises(HarnessError, match=expected):
        settings.load(given)


@pytest.mark.parametrize(
    ("given", "chosen", "seconds"),
    [({}, "embedded", 300), ({}, "kind", 600), ({"cluster": "existing"}, None, 600), ({"ready_timeout": 5}, "kind", 5)],
)
def test_the_operator_has_longer_to_become_ready_on_a_stock_kubelet(given, chosen, seconds, monkeypatch):
    monkeypatch.setattr(providers, "choose_provider", lambda _: (chosen, None))
    assert make_plan(settings.load(given), {}).seconds_for(WAIT_READY) == seconds
