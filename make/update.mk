SNAKEMAKE := .build/snakemake

$(SNAKEMAKE)/bin/snakemake: | $(UV)
	$(UV) venv --quiet --clear --python $(BIN)/python $(SNAKEMAKE)
	$(UV) pip install --quiet --compile-bytecode --python $(SNAKEMAKE)/bin/python 'snakemake==9.27.2'

# The Engel example under real Snakemake, which has an environment of its own.
.PHONY: test-snakemake
test-snakemake: install-dev $(SNAKEMAKE)/bin/snakemake
	$(BIN)/pytest -m slow tests/update/test_engel.py
