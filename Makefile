PYTHON ?= python3
BIN := .venv/bin
PACKAGES := config flows producers reports transforms

.PHONY: install demo test lint soak bench

install: .venv/installed

# The install is editable, so pip does not compile our own modules. Doing it here keeps the guard's start-up short.
.venv/installed-dev: EXTRAS := [dev]
.venv/installed .venv/installed-dev: pyproject.toml
	$(PYTHON) -m venv .venv
	$(BIN)/pip install --quiet --editable '.$(EXTRAS)'
	$(BIN)/python -m compileall -q $(PACKAGES)
	touch .venv/installed $@

demo: .venv/installed
	$(BIN)/session-audit demo

test: .venv/installed-dev
	$(BIN)/pytest --quiet --numprocesses auto --maxprocesses 4 --dist worksteal

lint: .venv/installed-dev
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/pyright

soak: .venv/installed-dev
	SOAK=1 $(BIN)/pytest --quiet --numprocesses auto --dist worksteal tests/transforms/test_store.py tests/transforms/test_scope.py tests/flows/test_faults.py

bench: .venv/installed-dev
	$(BIN)/python -m compileall -q $(PACKAGES)
	PYTHONPATH=tests $(BIN)/python tests/benchmarks/bench.py $(BENCH)
