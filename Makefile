PYTHON ?= python3
BIN := .venv/bin
STYLES := $(wildcard annotation/static/annotation/*.css)
BEAUTIFY := $(BIN)/css-beautify --indent-size 2 --end-with-newline --space-around-combinator

.PHONY: install demo test check format bench

install: .venv/installed

.venv/installed: pyproject.toml requirements.txt
	$(PYTHON) -c 'import sys; sys.exit(sys.version_info < (3, 11) and "Latent Jury needs Python 3.11 or newer.")'
	$(PYTHON) -m venv .venv
	$(BIN)/pip install -r requirements.txt
	touch $@

demo: install
	$(BIN)/latentjury demo $(if $(PORT),--port $(PORT))

# Many tests start the site. Where PYTHONDONTWRITEBYTECODE is set, each start would compile it again.
test: install
	$(BIN)/python -m compileall -q analysis annotation evalsite generation
	OMP_NUM_THREADS=1 $(BIN)/pytest --numprocesses 2 --dist worksteal

check: install
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/djlint --check templates
	for file in $(STYLES); do $(BEAUTIFY) $$file | diff -u $$file - || exit 1; done
	$(BIN)/mypy
	$(BIN)/lint-imports

format: install
	$(BIN)/ruff check --fix-only .
	$(BIN)/ruff format .
	$(BEAUTIFY) --replace $(STYLES)
	$(BIN)/djlint --reformat templates || $(BIN)/djlint --check templates

bench: install
	$(BIN)/python -m benchmarks.everything
