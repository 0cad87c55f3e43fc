.PHONY: test-lm-eval

# Runs lm-eval, in an environment of its own under .bench, against the values that the quick test holds Carnet to.
test-lm-eval: install-analyze
	$(BIN)/pytest -m "slow or not slow" tests/analyze/test_benchmarks.py $(ARGS)
