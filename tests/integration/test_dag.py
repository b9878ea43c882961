"""The DAG as someone's own Airflow would run it: from params, with no launcher. No cluster is needed."""

import json
import os
import subprocess
import sys
from pathlib import Path

from harness.airflow import server
from harness.host.deadline import Deadline
from tests.support.program import eventually, leftovers
from tests.support.results import Published

RUN = """
import json, sys
from harness.host import places
sys.path.insert(0, str(places.bundled("dags")))
from tfjob_e2e import dag
states = [dag.test(run_conf=conf, logical_date=None).state for conf in json.loads(sys.argv[1])]
open("states.json", "w").write(json.dumps(states))
"""


def test_bad_params_and_a_failed_set_up_each_fail_the_run(tmp_path):
    (home := tmp_path / "airflow").mkdir()
    server.create_database(home, Deadline(300))
    Path("empty").mkdir()
    runs = [
        {"selct": ["typo"], "results": "typo"},
        {"specs": ["empty"], "results": "no-tests"},
        {"cluster": "existing", "kubeconfig": os.devnull, "results": "no-cluster"},
    ]

    subprocess.run([sys.executable, "-c", RUN, json.dumps(runs)], env=server.environment(home), check=True)

    assert json.loads(Path("states.json").read_text()) == ["failed"] * 3
    assert not Path("typo").exists()
    Published.only_in("no-tests").assert_red("plan", "no-tests-ran")
    build = Published.only_in("no-cluster")
    build.assert_red("provision", "bad-usage")
    assert build.finished["metadata"]["driver"] == "airflow"
    assert not {"plan", "collect", "teardown", "finish"} & build.causes.keys()
    eventually(lambda: not leftovers(tmp_path), 10)
