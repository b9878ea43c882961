# Airflow with the harness and its DAGs. The context is the project's root.
ARG BASE=python:3.12-slim-bookworm
FROM ${BASE}

# git fetches operators. uidmap is for the embedded cluster.
RUN dpkg -s git uidmap >/dev/null 2>&1 || { \
        apt-get update && apt-get install -y --no-install-recommends git uidmap && rm -r /var/lib/apt/lists; }
RUN useradd --create-home --uid 5000 harness && install -d -o harness /data

COPY . /opt/tfjob-harness
RUN python3 -m venv /opt/venv && /opt/venv/bin/pip install --no-cache-dir \
        --constraint /opt/tfjob-harness/requirements.lock '/opt/tfjob-harness[postgres]' gcp-storage-emulator

ENV PATH=/opt/venv/bin:$PATH \
    AIRFLOW_HOME=/data/airflow \
    AIRFLOW__CORE__DAGS_FOLDER=/opt/tfjob-harness/dags \
    AIRFLOW__CORE__LOAD_EXAMPLES=false \
    TFJOB_HARNESS_CACHE_DIR=/data/cache \
    TFJOB_HARNESS_STATE_DIR=/data/state
USER harness
# Mount the folder with harness.toml here.
WORKDIR /jobs
CMD ["tfjob-harness", "--help"]
