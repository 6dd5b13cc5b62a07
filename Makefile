PYTHON ?= python3
BIN := .venv/bin

.PHONY: install demo test check format bench

install: .venv/installed

.venv/installed: pyproject.toml requirements.txt
	$(PYTHON) -c 'import sys; sys.exit(sys.version_info < (3, 11) and "Latent Jury needs Python 3.11 or newer.")'
	$(PYTHON) -m venv .venv
	$(BIN)/pip install -r requirements.txt
	touch $@

demo: install
	$(BIN)/latentjury demo $(if $(PORT),--port $(PORT))

test: install
	$(BIN)/pytest

check: install
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
	$(BIN)/lint-imports

format: install
	$(BIN)/ruff check --fix-only .
	$(BIN)/ruff format .

bench: install
	$(BIN)/python -m benchmarks.everything
