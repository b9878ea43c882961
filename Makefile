PYTHON ?= python3
# Tests wait for their clusters about as long as they compute, so three keep two cores busy.
WORKERS ?= 3
BIN := .venv/bin
INSTALLED := .venv/installed
PARALLEL_PYTEST := $(BIN)/pytest --numprocesses $(WORKERS) --dist loadgroup
# Modules are compiled as they are first used, which is a tenth of the work of compiling them all.
unexport PYTHONDONTWRITEBYTECODE

.PHONY: run test-unit test test-extended test-slow test-kind test-guest test-upstream fault-matrix seeded-faults benchmark schema lint lock

run: $(INSTALLED)
	$(BIN)/tfjob-harness run --airflow $(ARGS)

test-unit: $(INSTALLED)
	$(BIN)/pytest tests/unit $(ARGS)

test: $(INSTALLED)
	$(PARALLEL_PYTEST) $(ARGS)

test-extended: $(INSTALLED)
	$(PARALLEL_PYTEST) -m 'extended and not slow' $(ARGS)

test-slow: $(INSTALLED)
	$(BIN)/uv pip install --quiet --python $(BIN)/python -r requirements.lock -r tests/celery.lock
	$(BIN)/pytest -m slow $(ARGS)

test-kind: $(INSTALLED)
	$(BIN)/pytest -m kind $(ARGS)

test-guest: $(INSTALLED)
	$(BIN)/pytest -m guest --capture=no $(ARGS)

# These use the released images, so they need GitHub and public registries.
test-upstream: $(INSTALLED)
	$(BIN)/tfjob-harness run conformance pytorch other-kinds resilience queueing \
		--operator kubeflow@v1.9.4 --addon kueue --addon volcano $(ARGS)
	$(BIN)/tfjob-harness run trainjob --operator kubeflow@v2.3.0 --addon kueue $(ARGS)
	$(BIN)/tfjob-harness run jobset $(ARGS)
	$(BIN)/tfjob-harness run mpijob --addon volcano $(ARGS)

fault-matrix: $(INSTALLED)
	$(BIN)/pytest -m '' tests/e2e -k 'fault_matrix or huge_log' $(ARGS)

benchmark: $(INSTALLED)
	$(BIN)/python -m benchmarks $(ARGS)

seeded-faults: $(INSTALLED)
	$(BIN)/pytest -m '' tests/e2e/test_seeded_faults.py $(ARGS)

schema: $(INSTALLED)
	$(BIN)/tfjob-harness validate --schema > docs/test.schema.json

lint: $(INSTALLED)
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
	$(BIN)/lint-imports

COMPILE := $(BIN)/uv pip compile --quiet --no-header --no-annotate --universal
lock:
	$(COMPILE) --python-version 3.11 --all-extras pyproject.toml -o requirements.lock
	$(COMPILE) --python-version 3.11 --group celery --constraints requirements.lock -o tests/celery.lock
	added=$$(grep -vxFf requirements.lock tests/celery.lock) && echo "$$added" > tests/celery.lock
	for input in images/*/*.in; do \
		$(COMPILE) --python-version 3.12 --excludes images/unused.txt $$input -o $${input%.in}.lock || exit; \
	done

$(INSTALLED): pyproject.toml requirements.lock
	@$(PYTHON) -m harness.host.needs
	$(PYTHON) -m venv .venv
	$(BIN)/pip install --quiet --disable-pip-version-check $$(grep '^uv==' requirements.lock)
	$(BIN)/uv pip install --quiet --python $(BIN)/python -r requirements.lock -e .
	@touch $@
