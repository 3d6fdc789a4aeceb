# Every target sets up .venv itself, with the Python in .python-version. PYTHON=PATH names another.
VERSION := $(shell cat .python-version)
BIN := .venv/bin

.PHONY: demo test check acceptance bench gpu-check

demo: .venv/installed
	$(BIN)/signloom demo

test: .venv/installed-dev node_modules/installed
	OMP_NUM_THREADS=1 $(BIN)/pytest -q -n 2 --dist loadfile

check: .venv/installed-dev node_modules/installed
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
	$(BIN)/lint-imports
	npm run check

acceptance: .venv/installed-dev
	$(BIN)/pytest -m acceptance -s -v

bench: .venv/installed-dev
	$(BIN)/python benchmarks/run.py $(BENCH)

gpu-check: .venv/installed-dev
	$(BIN)/python benchmarks/gpu_check.py $(RECIPES)

# A .venv of another version is made anew.
$(BIN)/python$(VERSION):
	@for python in $(PYTHON) python$(VERSION) python3 "$$(uv python find $(VERSION) 2>/dev/null)"; do \
		case "$$("$$python" --version 2>/dev/null)" in "Python $(VERSION)."*) \
			exec "$$python" -m venv --clear .venv;; \
		esac; \
	done; \
	echo "signloom needs Python $(VERSION), which was not found. Install it from" >&2; \
	echo "https://www.python.org/downloads/ or with 'uv python install $(VERSION)', and run this again." >&2; \
	exit 1

.venv/installed: pyproject.toml | $(BIN)/python$(VERSION)
	$(BIN)/python -m pip install -e .
	touch $@

.venv/installed-dev: pyproject.toml | $(BIN)/python$(VERSION)
	$(BIN)/python -m pip install -e ".[dev]"
	touch $@ .venv/installed

# For checking the pages: ESLint, tsc and axe-core, on Node.js 26.
node_modules/installed: package-lock.json
	npm ci --ignore-scripts --no-audit --no-fund
	touch $@
