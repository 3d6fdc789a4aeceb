# Every target sets up .venv itself. MediaPipe needs Python 3.11 or 3.12: make PYTHON=python3.12 ...
PYTHON ?= python3
BIN := .venv/bin

.PHONY: demo test check acceptance bench

demo: .venv/installed
	$(BIN)/signloom demo

test: .venv/installed-dev
	OMP_NUM_THREADS=1 $(BIN)/pytest -q -n 2 --dist loadfile

check: .venv/installed-dev
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
	$(BIN)/lint-imports

acceptance: .venv/installed-dev
	$(BIN)/pytest -m acceptance -s -v

bench: .venv/installed-dev
	$(BIN)/python benchmarks/run.py $(BENCH)

$(BIN)/python:
	$(PYTHON) -m venv .venv

.venv/installed: pyproject.toml | $(BIN)/python
	$(BIN)/python -m pip install -e .
	touch $@

.venv/installed-dev: pyproject.toml | $(BIN)/python
	$(BIN)/python -m pip install -e ".[dev]"
	touch $@ .venv/installed
