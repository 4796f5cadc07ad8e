PYTHON ?= python3
VENV ?= .venv
BIN := $(VENV)/bin
# The release that CI tests, where it has a wheel. A torch that is in the environment already, such as a CPU-only build, is kept.
TORCH ?= torch==2.13.0; python_version < "3.15"

# On Linux, pip takes the CUDA build, which is 5 GB larger. Where there is no NVIDIA driver, uv can choose the CPU build.
CPU_TORCH = { ! command -v nvidia-smi >/dev/null && $(BIN)/pip install --quiet uv && \
	$(BIN)/uv pip install --quiet --python $(BIN)/python --torch-backend cpu '$(TORCH)' 2>/dev/null; }

# PyPI's k2 was built for Python 3.9 and torch 1.13, so it gets an environment of its own (3.6 GB).
K2_ENV ?= .venv-k2

# Home Assistant needs a newer Python than we do (1 GB).
HASS_ENV ?= .venv-hass

# The newest Python that has wheels for all that we need.
NEWEST_PYTHON ?= 3.15

# An aarch64 Python with numba, for qemu (0.4 GB).
ARM_ENV ?= .venv-arm

# CI leaves a slow check out until a file that it covers has changed.
PASSED = mkdir -p .ci/passed && .ci/covered $@ > .ci/passed/$@

.PHONY: run serve test test-all test-arm test-home-assistant test-k2 test-wheel lint

run: $(VENV)/.installed
	$(BIN)/streamdef listen --demo $(ARGS)

serve: $(VENV)/.installed-serve
	$(BIN)/streamdef serve $(ARGS)

test: $(VENV)/.installed-dev
ifdef ARGS
	$(BIN)/pytest $(ARGS)
else
	@# ART writes its config at its first import, and two workers would race for it.
	test -e ~/.art/config.json || $(BIN)/python -c 'import art'
	OMP_NUM_THREADS=1 $(BIN)/pytest --numprocesses 2 --dist loadfile -m 'not real_time'
	$(BIN)/pytest -m real_time
endif

test-all: lint test test-arm test-home-assistant test-k2 test-wheel

test-arm: $(VENV)/.installed-dev $(ARM_ENV)/.installed
	STREAMDEF_ARM=$(abspath $(ARM_ENV)) $(BIN)/pytest tests/models/test_instruction_sets.py -k arm $(ARGS)
	$(PASSED)

test-k2: $(VENV)/.installed-dev $(K2_ENV)/.installed
	STREAMDEF_K2_PYTHON=$(abspath $(K2_ENV))/bin/python $(BIN)/pytest tests/decoding -k k2_and_kaldi
	$(PASSED)

test-home-assistant: $(VENV)/.installed-dev $(HASS_ENV)/.installed
	$(BIN)/pip install --quiet piper-tts
	STREAMDEF_HASS_PYTHON=$(abspath $(HASS_ENV))/bin/python $(BIN)/pytest tests/home_assistant $(ARGS)
	$(PASSED)

test-wheel:
	.ci/wheel $(NEWEST_PYTHON)
	$(PASSED)

lint: $(VENV)/.installed-dev
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
	$(BIN)/lint-imports

$(VENV)/.installed: pyproject.toml
	@$(PYTHON) -c 'import sys; sys.exit(sys.version_info < (3, 11) and "streamdef needs Python 3.11 or newer: make PYTHON=python3.11")'
	test -x $(BIN)/pip || $(PYTHON) -m venv $(VENV)
	@echo "Installing streamdef into $(VENV). This takes a few minutes, once."
	$(BIN)/python -c 'import torch' 2>/dev/null || $(CPU_TORCH) || $(BIN)/pip install --quiet '$(TORCH)'
	$(BIN)/pip install --quiet --editable .
	touch $@

$(VENV)/.installed-serve: $(VENV)/.installed
	$(BIN)/pip install --quiet --editable '.[serve]'
	touch $@

$(VENV)/.installed-dev: $(VENV)/.installed
	$(BIN)/pip install --quiet --editable '.[dev]'
	touch $@

$(ARM_ENV)/.installed: .ci/arm | $(VENV)/.installed
	.ci/arm $(ARM_ENV) $(BIN)/pip
	touch $@

$(K2_ENV)/.installed:
	micromamba create --yes --quiet --prefix $(abspath $(K2_ENV)) --channel conda-forge python=3.9 pip
	$(K2_ENV)/bin/pip install --quiet k2==1.23.4 'numpy<2'
	touch $@

$(HASS_ENV)/.installed: tests/home_assistant/requirements.txt
	micromamba create --yes --quiet --prefix $(abspath $(HASS_ENV)) --channel conda-forge python=3.14 pip
	$(HASS_ENV)/bin/pip install --quiet --requirement $<
	touch $@
