# The harness as a team's service. docs/airflow.md says how to start it, and what goes into .env.
name: tfjob-harness

x-runner: &runner
  image: localhost/tfjob-harness-runner
  pull_policy: never
  init: true
  restart: unless-stopped
  volumes:
    - data:/data
    - ${JOBS_FOLDER:-./images/runner}:/jobs:ro
  environment: &environment
    AIRFLOW__DATABASE__SQL_ALCHEMY_CONN: postgresql+psycopg2://airflow:${POSTGRES_PASSWORD:?set it in .env}@postgres/airflow
    AIRFLOW__CORE__EXECUTOR: LocalExecutor
    AIRFLOW__CORE__PARALLELISM: ${PARALLELISM:-8}
    AIRFLOW__CORE__EXECUTION_API_SERVER_URL: http://api-server:8080/execution/
    AIRFLOW__CORE__HOSTNAME_CALLABLE: socket.gethostname
    AIRFLOW__CORE__SIMPLE_AUTH_MANAGER_USERS: admin:admin
    AIRFLOW__CORE__SIMPLE_AUTH_MANAGER_PASSWORDS_FILE: /data/passwords.json
    AIRFLOW__API__ENABLE_SWAGGER_UI: "false"
    AIRFLOW__API__SECRET_KEY: ${AIRFLOW_SECRET:?set it in .env}
    AIRFLOW__API_AUTH__JWT_SECRET: ${AIRFLOW_SECRET:?set it in .env}
    # Messages link to the results at this address.
    TFJOB_HARNESS_AIRFLOW_URL: ${AIRFLOW_URL:-http://127.0.0.1:${AIRFLOW_PORT:-8080}}
    # Passed on if they are set.
    GOOGLE_APPLICATION_CREDENTIALS:
    STORAGE_EMULATOR_HOST:
    TFJOB_HARNESS_WEBHOOK:
  depends_on:
    init: {condition: service_completed_successfully}

x-patience: &patience
  interval: 30s
  timeout: 30s
  retries: 5
  start_period: 120s

services:
  postgres:
    image: ${POSTGRES_IMAGE:-postgres:16}
    restart: unless-stopped
    environment:
      POSTGRES_USER: airflow
      POSTGRES_PASSWORD: ${POSTGRES_PASSWORD:?set it in .env}
    volumes: [database:/var/lib/postgresql/data]
    healthcheck:
      <<: *patience
      # Over TCP, which is closed while the image sets the database up.
      test: [CMD, pg_isready, --host=127.0.0.1, --username=airflow]
      interval: 5s

  init:
    <<: *runner
    build:
      context: .
      dockerfile: images/runner/Dockerfile
      args:
        BASE: ${RUNNER_BASE:-python:3.12-slim-bookworm}
    restart: "no"
    environment:
      <<: *environment
      ADMIN_PASSWORD: ${ADMIN_PASSWORD:?set it in .env}
    command:
      - sh
      - -ec
      - |
        airflow db migrate
        umask 077
        python -c 'import json, os; print(json.dumps({"admin": os.environ["ADMIN_PASSWORD"]}))' > /data/passwords.json
    depends_on:
      postgres: {condition: service_healthy}

  api-server:
    <<: *runner
    command: [airflow, api-server]
    ports: ["127.0.0.1:${AIRFLOW_PORT:-8080}:8080"]
    healthcheck:
      <<: *patience
      test: [CMD, python, -c, "import urllib.request as r; r.urlopen('http://127.0.0.1:8080/execution/health')"]

  scheduler:
    <<: *runner
    # Tasks run here. A build knows its host by name, so that must outlast the container.
    hostname: scheduler
    # Only the embedded cluster needs it.
    privileged: ${EMBEDDED_CLUSTER:-false}
    # A task that is due fails unless the API answers, and Docker ignores depends_on when it restarts containers.
    command:
      - sh
      - -ec
      - |
        until python -c "import urllib.request as r; r.urlopen('http://api-server:8080/execution/health', timeout=30)" 2>/dev/null
        do echo "Waiting for the API server"; sleep 2; done
        exec airflow scheduler --skip-serve-logs
    depends_on:
      api-server: {condition: service_healthy}
    healthcheck:
      <<: *patience
      test: [CMD, airflow, jobs, check, --local, --job-type, SchedulerJob]

  dag-processor:
    <<: *runner
    command: [airflow, dag-processor]
    healthcheck:
      <<: *patience
      test: [CMD, airflow, jobs, check, --local, --job-type, DagProcessorJob]

  # No task needs it, but Airflow's home page is red without one.
  triggerer:
    <<: *runner
    command: [airflow, triggerer, --skip-serve-logs]
    healthcheck:
      <<: *patience
      test: [CMD, airflow, jobs, check, --local, --job-type, TriggererJob]

  gcs:
    <<: *runner
    profiles: [gcs]
    environment: {}
    working_dir: /data
    volumes: [bucket:/data]
    command: [gcp-storage-emulator, start, --host=0.0.0.0, --port=9023, --default-bucket=results]
    ports: ["127.0.0.1:${GCS_PORT:-9023}:9023"]
    healthcheck:
      <<: *patience
      test: [CMD, python, -c, "import urllib.request as r; r.urlopen('http://127.0.0.1:9023/storage/v1/b/results')"]

volumes:
  bucket:
  data:
  database:
