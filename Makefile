# Each target sets up .venv by itself. PYTHON must be 3.11 or later.
PYTHON ?= python3
BIN := .venv/bin
PIP := $(BIN)/python -m pip install --quiet --constraint constraints.txt

.PHONY: install demo test lint

install: .venv/.installed

demo: .venv/.installed
	$(BIN)/python tune/demo.py

test: .venv/.dev-installed
	OMP_NUM_THREADS=1 $(BIN)/pytest --numprocesses 2 --dist loadfile

lint: .venv/.dev-installed
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
	$(BIN)/lint-imports

$(BIN)/python:
	$(PYTHON) -m venv .venv

.venv/.installed: setup.cfg constraints.txt | $(BIN)/python
	$(PIP) --editable .
	touch $@

.venv/.dev-installed: setup.cfg constraints.txt | $(BIN)/python
	$(PIP) --editable '.[dev]'
	$(BIN)/python -m jobs.spacy_model
	touch .venv/.installed $@
