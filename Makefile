# Each target sets up what it needs, in .venv.
PYTHON ?= python3
BIN := .venv/bin
NEWEST := .cache/newest
INSTALLATION := -m pytest --capture=no --override-ini=faulthandler_timeout=0
INSTALL := $(BIN)/python -m pip install --quiet --disable-pip-version-check --constraint constraints.txt --editable

.PHONY: demo check test test-all test-newest test-image test-kubernetes lint format

demo: .venv/product
	$(BIN)/fcluster demo

check: lint
	$(BIN)/python -m pytest --numprocesses=2 --quiet -m 'not slow'

# The tests of the service wait much of their time, so three processes suit two cores.
test: .venv/tools
	$(BIN)/python -m pytest --numprocesses=3 -m 'not long'

test-all: .venv/tools
	$(BIN)/python -m pytest --numprocesses=3

# With the newest versions that pyproject.toml allows: make test-newest PYTHON=python3.14
test-newest:
	$(PYTHON) -m venv --clear $(NEWEST)
	$(NEWEST)/bin/python -m pip install --quiet --disable-pip-version-check --editable '.[dev]'
	$(NEWEST)/bin/python $(INSTALLATION) tests/installations/test_plain.py
	$(NEWEST)/bin/python -m pytest --numprocesses=2 --quiet -m 'not slow'

test-image: .venv/tools
	$(BIN)/python $(INSTALLATION) tests/installations/test_images.py

test-kubernetes: .venv/tools
	$(BIN)/python $(INSTALLATION) tests/installations/test_cluster.py

lint: .venv/tools
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
	$(BIN)/lint-imports --no-cache

format: .venv/tools
	$(BIN)/ruff format .
	$(BIN)/ruff check --fix .

$(BIN)/python:
	@$(PYTHON) -c 'import sys; sys.exit(sys.version_info < (3, 11) and "fcluster needs Python 3.11 or newer: make PYTHON=python3.11")'
	$(PYTHON) -m venv .venv

.venv/product: pyproject.toml constraints.txt | $(BIN)/python
	@echo "Installing fcluster into .venv. torch is large, so the first time takes minutes."
	$(INSTALL) .
	@touch $@

.venv/tools: pyproject.toml constraints.txt | $(BIN)/python
	@echo "Installing fcluster and its test tools into .venv. The first time takes minutes."
	$(INSTALL) '.[dev]'
	@touch $@ .venv/product
