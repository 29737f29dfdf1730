PYTHON ?= python3
BIN := .venv/bin
PIP := $(BIN)/python -m pip --quiet --disable-pip-version-check

.PHONY: demo test test-all lint faults crowd lock

# Heals a copy of the example: with your model if a provider's key is set, else with the embedded one.
demo: .venv/installed
	@copy=$$(mktemp -d)/demo && cp -R examples/gradebook "$$copy" && echo "Healing a copy in $$copy" && \
	$(BIN)/heal run --repo "$$copy" --python $(BIN)/python

test: .venv/installed
	$(BIN)/pytest --numprocesses auto --dist worksteal -m "not slow"

test-all: .venv/installed
	$(BIN)/pytest --numprocesses auto --dist worksteal

lint: .venv/installed
	$(BIN)/ruff check
	$(BIN)/ruff format --check
	$(BIN)/pyright
	$(BIN)/lint-imports

faults: .venv/installed
	FAULTS=200 $(BIN)/pytest --numprocesses auto tests/loop/test_faults.py

crowd: .venv/installed
	THREADS=50 $(BIN)/pytest --capture=no tests/service/workers/test_failures.py -k many_threads

lock: .venv/installed
	$(BIN)/uv pip compile pyproject.toml --all-extras --universal --python-version 3.11 \
		--generate-hashes --no-header --no-annotate --quiet --output-file requirements.lock

.venv/installed: pyproject.toml requirements.lock
	@$(PYTHON) -c 'import sys; sys.exit(sys.version_info < (3, 11) and "heal needs Python 3.11 or later: make PYTHON=...")'
	@echo "Installing heal and its pinned dependencies into .venv"
	@test -x $(BIN)/python || $(PYTHON) -m venv .venv
	@$(PIP) install --require-hashes --no-deps --no-compile --requirement requirements.lock
	@$(PIP) install --no-deps --no-build-isolation --editable .
	@$(BIN)/python -m compileall -qq -j0 .venv/lib || true  # On every core. Some packages ship files that do not compile.
	@touch $@
