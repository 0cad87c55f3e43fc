.PHONY: test-search

# Downloads all-MiniLM-L6-v2, and prints how many of the labelled queries find their entry.
test-search: install-dev
	$(BIN)/pytest -m "slow or not slow" -s tests/meaning $(ARGS)
