PYTHON ?= python3
BIN := .venv/bin

.PHONY: demo test bench docs

demo: .venv/core.installed
	$(BIN)/python examples/demo.py

test: .venv/test.installed
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/lint-imports
	$(BIN)/mypy
	$(BIN)/pytest -q --numprocesses auto --maxprocesses 4 --dist loadfile

# For example: make bench ARGS="cp --seed 7", or ARGS=--large
bench: .venv/bench.installed
	$(BIN)/python -m benchmarks $(ARGS)
	$(BIN)/python -m benchmarks.publish

docs: .venv/test.installed
	$(BIN)/python docs/reference.py

$(BIN)/python:
	$(PYTHON) -m venv .venv

.venv/%.installed: pyproject.toml | $(BIN)/python
	$(BIN)/python -m pip install --quiet --editable ".$(if $(filter core,$*),,[$*])"
	touch $@
