# Each target sets up the virtual environment that it needs.
PYTHON ?= python3

.PHONY: demo test test-monte-carlo test-oldest lint docs

demo: .venv-demo/ready
	.venv-demo/bin/python examples/demo.py

# The tests run in parallel, so each keeps to one thread.
PARALLEL = --numprocesses auto --maxprocesses 8 --dist worksteal
test test-monte-carlo test-oldest: export OMP_NUM_THREADS = 1
test test-monte-carlo test-oldest: export OPENBLAS_NUM_THREADS = 1

test: .venv/ready
	.venv/bin/pytest $(PARALLEL) -m "not monte_carlo"

test-monte-carlo: .venv/ready
	.venv/bin/pytest $(PARALLEL) -m monte_carlo

test-oldest: .venv-oldest/ready
	.venv-oldest/bin/pytest $(PARALLEL)

lint: .venv/ready
	.venv/bin/ruff check .
	.venv/bin/ruff format --check .
	.venv/bin/mypy

docs: .venv/ready
	.venv/bin/sphinx-build --fail-on-warning --fresh-env --quiet docs docs/_build

.venv-demo/ready: pyproject.toml
	$(PYTHON) -m venv $(@D)
	$(@D)/bin/pip install --quiet --editable ".[examples]"
	touch $@

.venv/ready: pyproject.toml
	$(PYTHON) -m venv $(@D)
	$(@D)/bin/pip install --quiet --editable ".[test,lint,docs]"
	touch $@

.venv-oldest/ready: pyproject.toml .ci/oldest.py
	$(PYTHON) -m venv $(@D)
	$(PYTHON) .ci/oldest.py > $(@D)/constraints.txt
	$(@D)/bin/pip install --quiet --constraint $(@D)/constraints.txt --editable ".[test]"
	touch $@
