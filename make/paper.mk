QUARTO := .build/quarto

$(QUARTO)/bin/quarto:
	micromamba create --yes --quiet --prefix $(CURDIR)/$(QUARTO) --channel conda-forge quarto=1.9

# The pushback example, from a changed cell to a PDF that real Quarto builds. It needs micromamba.
.PHONY: test-quarto
test-quarto: install-dev $(QUARTO)/bin/quarto
	micromamba run --prefix $(CURDIR)/$(QUARTO) $(BIN)/pytest -m slow tests/test_examples.py
