PYTHON ?= python3
BIN := .venv/bin
# uv, which Flower needs anyway, downloads and builds in parallel. It takes its index from UV_DEFAULT_INDEX.
INSTALL := $(BIN)/uv pip install --quiet --system-certs --python $(BIN)/python --constraint constraints.txt --editable
# uv leaves it to Python to compile modules. Unless they are kept, every new process compiles them again.
unexport PYTHONDONTWRITEBYTECODE

.PHONY: demo test test-deployments test-library lint

demo: .venv/base.installed
	$(BIN)/umbel simulate --data synthetic --sites 10 --engine flower --out runs/demo

test: .venv/dev.installed
	$(BIN)/pytest

# The two halves of `test`, which .ci/run runs side by side. The first mostly waits.
test-deployments: .venv/dev.installed
	$(BIN)/pytest --durations=10 -m 'container or deployment'

test-library: .venv/dev.installed
	$(BIN)/pytest --durations=10 -m 'not container and not deployment'

lint: .venv/dev.installed
	$(BIN)/ruff check
	$(BIN)/ruff format --check
	$(BIN)/mypy
	$(BIN)/lint-imports

$(BIN)/uv:
	$(PYTHON) -m venv .venv
	$(BIN)/pip install --quiet --constraint constraints.txt uv

.venv/base.installed: pyproject.toml constraints.txt | $(BIN)/uv
	$(INSTALL) .
	touch $@

.venv/dev.installed: pyproject.toml constraints.txt | $(BIN)/uv
	$(INSTALL) '.[dev]'
	touch $@ .venv/base.installed
