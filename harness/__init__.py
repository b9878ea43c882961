"""End-to-end tests for TFJob operators. The public Python interface is `harness.airflow.dag.make_dags`."""
