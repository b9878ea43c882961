"""Airflow DAGs for the jobs of the harness.toml beside this file or, if there is none, in the working folder."""

from pathlib import Path

from harness.airflow.dag import make_dags

folder = Path(__file__).parent
globals().update(make_dags(folder if (folder / "harness.toml").exists() else Path.cwd()))
