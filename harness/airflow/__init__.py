"""The Airflow driver: the DAG, and a local Airflow to run it on."""
