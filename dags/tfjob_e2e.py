"""The end-to-end pipeline as an Airflow DAG, triggered by hand or by `tfjob-harness run --airflow`."""

from harness.airflow.dag import make_dag

dag = make_dag("tfjob_e2e")
