PYTHON ?= python3
PORT ?= 8000
BIN := .venv/bin

.PHONY: run test lint soak bench

run: .venv/.run-ready
	$(BIN)/flask schedule serve --port $(PORT)

test: .venv/.test-ready
	$(BIN)/pytest -n 3 --dist worksteal $(ARGS)

lint: .venv/.test-ready
	$(BIN)/ruff check
	$(BIN)/ruff format --check
	$(BIN)/mypy
	$(BIN)/lint-imports

soak: .venv/.test-ready
	$(BIN)/python -m tests.faults.soak $(ARGS)

bench: .venv/.test-ready
	$(BIN)/python -m benchmarks $(ARGS)

$(BIN)/pip:
	@$(PYTHON) -c 'import sys; sys.exit(sys.version_info < (3, 11) and "Python 3.11 or later is needed: make PYTHON=python3.11")'
	$(PYTHON) -m venv .venv

.venv/.run-ready: pyproject.toml requirements.txt | $(BIN)/pip
	$(BIN)/pip install --quiet -r requirements.txt -e .
	touch $@

.venv/.test-ready: pyproject.toml requirements.txt | $(BIN)/pip
	$(BIN)/pip install --quiet -r requirements.txt -e '.[postgresql,mysql,rq,celery,dev]'
	touch $@ .venv/.run-ready
