PYTHON ?= python$(shell cat .python-version)
VENV ?= .venv
BIN := $(VENV)/bin

.PHONY: run test test-all lint pins wheel install

run: $(VENV)/installed
	$(BIN)/kohlab serve $(ARGS)

test: $(VENV)/installed-dev
	$(BIN)/pytest -n 2 --dist worksteal -m "not slow" $(ARGS)

test-all: $(VENV)/installed-dev
	$(BIN)/pytest -n 2 --dist worksteal $(ARGS)

lint: $(VENV)/installed-dev
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy

pins: $(VENV)/installed-dev
	for platform in x86_64-manylinux_2_28 aarch64-apple-darwin x86_64-pc-windows-msvc; do \
	    MACOSX_DEPLOYMENT_TARGET=14.0 $(BIN)/uv pip compile pyproject.toml --quiet \
	        --constraint constraints.txt --only-binary :all: --python $(BIN)/python \
	        --python-version $(shell cat .python-version) --python-platform $$platform >/dev/null || exit; \
	done

wheel: $(VENV)/installed-dev
	$(BIN)/python tests/installation/check.py $(ARGS)

install: $(VENV)/installed-dev

$(BIN)/python:
	@command -v $(PYTHON) >/dev/null || { echo 'kohlab needs $(PYTHON). Install it, or name it: make PYTHON=/path/to/python'; exit 1; }
	$(PYTHON) -m venv $(VENV)

$(VENV)/installed: pyproject.toml constraints.txt | $(BIN)/python
	$(BIN)/python -m pip install --constraint constraints.txt --editable .
	touch $@

$(VENV)/installed-dev: pyproject.toml constraints.txt | $(BIN)/python
	$(BIN)/python -m pip install --constraint constraints.txt --editable '.[dev,cluster,examples]'
	touch $@ $(VENV)/installed
