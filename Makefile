PYTHON ?= python3
VENV := .venv
BIN := $(VENV)/bin
WINDOWS := .windows
RUNTIME := .runtime
SITE := .site
PORT ?= 8000
# Pyodide comes from npm. Without that, a site uses Pyodide's CDN, and its tests are skipped.
HAS_RUNTIME := $(if $(shell command -v npm),$(RUNTIME)/has-all)

.PHONY: run site runtime test test-slow test-windows lint format bench docs assets clean

run: $(VENV)/has-run  ## Start gradlab. Arguments go in ARGS: make run ARGS='step "x*x" x=3'
	@$(BIN)/gradlab $(ARGS)

site: $(VENV)/has-run $(HAS_RUNTIME)  ## Build the site, and serve it. Lessons go in ARGS.
	$(BIN)/gradlab site $(ARGS) -o $(SITE) $(if $(HAS_RUNTIME),--runtime $(RUNTIME))
	$(BIN)/python -m http.server $(PORT) --bind 127.0.0.1 --directory $(SITE)

runtime: $(RUNTIME)/has-all

test: $(VENV)/has-test $(VENV)/has-test-torch
	$(BIN)/python -m pytest -q -n auto --maxprocesses 4

test-slow: $(VENV)/has-test $(VENV)/has-test-torch $(VENV)/has-slow $(HAS_RUNTIME)
	$(BIN)/python -m pytest -q -m slow -n auto --maxprocesses 2

# All but the tests of arithmetic and of drawing, which touch nothing of the system.
test-windows: PYTEST = $(BIN)/python scripts/windows_python.py $(WINDOWS) -m pytest -q
test-windows: $(VENV)/has-run
	$(PYTEST) $(addprefix --ignore=tests/,doctor engine nn ops views) $(ARGS)
	$(PYTEST) -m slow "tests/test_docs.py::test_its_commands_run[README.md]"

lint: $(VENV)/has-lint
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
	$(BIN)/lint-imports --no-logo

format: $(VENV)/has-lint
	$(BIN)/ruff check --fix-only .
	$(BIN)/ruff format .

# One thread for each library, so that the ratios do not depend on the number of cores.
bench: $(VENV)/has-bench $(HAS_RUNTIME)
	OMP_NUM_THREADS=1 OPENBLAS_NUM_THREADS=1 MKL_NUM_THREADS=1 $(BIN)/python -m benchmarks $(ARGS)

docs: $(VENV)/has-run
	$(BIN)/python scripts/op_reference.py

assets: $(VENV)/has-run
	$(BIN)/python scripts/make_assets.py

clean:
	rm -rf $(VENV) $(WINDOWS) $(RUNTIME) $(SITE) .*_cache dist

$(RUNTIME)/has-all: scripts/fetch_runtime.py gradlab/publish/site/runtime.py | $(VENV)/has-run
	rm -rf $(RUNTIME)
	$(BIN)/python scripts/fetch_runtime.py $(RUNTIME)
	@touch $@

# A has-NAME file is written last, so a setup that stopped part way is tried again.
$(VENV)/has-%: pyproject.toml
	@$(PYTHON) scripts/make_venv.py $(VENV) $(filter-out run,$*)
	@touch $@
