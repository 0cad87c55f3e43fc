PYTHON ?= python3
BIN := .venv/bin
UV := $(BIN)/uv
# Tests often wait for a server or a browser, so four keep two cores busy.
PYTEST := $(BIN)/pytest -n 4 --dist worksteal
# Without cached bytecode, every process of the tests would compile what it imports.
unexport PYTHONDONTWRITEBYTECODE

.PHONY: demo test test-faults test-outside test-fresh test-no-strace pytest lint docs install install-dev

demo: install
	$(BIN)/carnet demo $(ARGS)

test: install-analyze
	$(MAKE) --no-print-directory --jobs 2 --keep-going --old-file install-analyze lint pytest

# Every command starts a new interpreter, as a user's does, and is not forked from one that has the imports loaded.
test-fresh:
	FRESH_COMMANDS=1 $(MAKE) test

# As on a Mac. PATH becomes one folder, of links to every program on it but strace.
test-no-strace: install-analyze
	@links=$$(mktemp -d) && trap 'rm -r "$$links"' EXIT && \
	(IFS=:; for folder in $$PATH; do ln -s "$$folder"/* "$$links" 2>/dev/null; done; rm -f "$$links/strace") && \
	PATH="$$links" $(MAKE) --no-print-directory --old-file install-analyze pytest test-faults test-outside

pytest: install-analyze
	$(PYTEST) -m "not slow and not outside and not fault_run" $(ARGS)

# The short versions of `faults`, `limits` and `trust`.
test-faults: install-analyze
	$(PYTEST) -m "fault_run and not slow" tests/faults tests/trust $(ARGS)

# Against Jupyter, Dask, TeX, roc-validator and Schemathesis. Naming the files spares importing all the others.
test-outside: install-analyze
	$(PYTEST) -m "outside and not slow" $(shell grep -rl --include='*.py' mark.outside tests) $(ARGS)

lint: install-analyze
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
	$(BIN)/lint-imports

docs: install-dev
	$(BIN)/python tests/support/references.py
	$(BIN)/python -m carnet.features.export.rendering > docs/export.schema.json

install: $(UV)
	$(UV) sync --frozen --no-dev --inexact --compile-bytecode

install-dev: $(UV)
	$(UV) sync --frozen --extra voice --extra search --extra cluster --extra modal --inexact --compile-bytecode

$(UV):
	$(PYTHON) -m venv .venv
	$(BIN)/python -m pip install --quiet --disable-pip-version-check uv

include $(wildcard make/*.mk)
