PYTHON ?= python3
PORT ?= 8000
VENV ?= .venv
PINS ?= requirements.txt
BIN := $(VENV)/bin

EXTRAS := postgresql,mysql,rq,celery,test
# mysqlclient has to be compiled. Where it cannot be, its tests are skipped.
ifeq ($(shell (pkg-config --exists libmariadb || pkg-config --exists mysqlclient) 2>/dev/null && echo yes),yes)
EXTRAS := $(EXTRAS),test-mysqlclient
endif
INSTALL = $(BIN)/pip install --quiet --no-compile -c $(PINS)
LOWEST = VENV=$(VENV)-lowest PINS=constraints/lowest.txt

.PHONY: run test test-lowest install install-lowest lint soak bench

run: $(VENV)/.run-ready
	$(BIN)/flask schedule serve --port $(PORT)

test: $(VENV)/.test-ready
	$(BIN)/pytest -n 3 --dist worksteal $(if $(ONLY),-m '$(ONLY)') $(ARGS)

test-lowest:
	$(MAKE) test $(LOWEST) ONLY='$(or $(ONLY),libraries)'

install: $(VENV)/.test-ready

install-lowest:
	$(MAKE) install $(LOWEST)

lint: $(VENV)/.lint-ready
	$(BIN)/ruff check
	$(BIN)/ruff format --check
	$(BIN)/mypy
	$(BIN)/lint-imports

soak: $(VENV)/.test-ready
	$(BIN)/python -m tests.faults.soak $(ARGS)

# In an environment of its own: `flask` reads the entry points of every package at each start.
bench:
	$(MAKE) VENV=$(VENV)-bench $(VENV)-bench/.bench-ready
	$(VENV)-bench/bin/python -m benchmarks $(ARGS)

$(BIN)/pip:
	@$(PYTHON) -c 'import sys; sys.exit(sys.version_info < (3, 11) and "Python 3.11 or later is needed: make PYTHON=python3.11")'
	$(PYTHON) -m venv $(VENV)

$(VENV)/.run-ready: pyproject.toml $(PINS) | $(BIN)/pip
	$(INSTALL) -e .
	touch $@

# `flask` would load Flask-Limiter's command at every start, which adds a tenth to a tick.
$(VENV)/.test-ready: pyproject.toml $(PINS) | $(BIN)/pip
	$(INSTALL) -e '.[$(EXTRAS)]'
	rm -f $(VENV)/lib/python*/site-packages/[Ff]lask_[Ll]imiter-*/entry_points.txt
	touch $@ $(VENV)/.run-ready

$(VENV)/.bench-ready: pyproject.toml $(PINS) | $(BIN)/pip
	$(INSTALL) -e '.[postgresql,mysql,rq,celery,bench]'
	touch $@

$(VENV)/.lint-ready: $(VENV)/.test-ready
	$(INSTALL) -e '.[dev]'
	touch $@
