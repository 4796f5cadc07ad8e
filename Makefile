PYTHON ?= python3
VENV ?= .venv
BIN := $(VENV)/bin
# The release that CI tests. A torch that is in the environment already, such as a CPU-only build, is kept.
TORCH ?= torch==2.13.0

.PHONY: run test lint

run: $(VENV)/.installed
	$(BIN)/streamdef listen --demo $(ARGS)

test: $(VENV)/.installed-dev
	$(BIN)/pytest $(ARGS)

lint: $(VENV)/.installed-dev
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
	$(BIN)/lint-imports

$(VENV)/.installed: pyproject.toml
	@$(PYTHON) -c 'import sys; sys.exit(sys.version_info < (3, 11) and "streamdef needs Python 3.11 or newer: make PYTHON=python3.11")'
	test -x $(BIN)/pip || $(PYTHON) -m venv $(VENV)
	@echo "Installing streamdef into $(VENV). This takes a few minutes, once."
	$(BIN)/python -c 'import torch' 2>/dev/null || $(BIN)/pip install --quiet '$(TORCH)'
	$(BIN)/pip install --quiet --editable .
	touch $@

$(VENV)/.installed-dev: $(VENV)/.installed
	$(BIN)/pip install --quiet --editable '.[dev]'
	touch $@
