# The long versions of the tests in tests/faults. docs/faults.md has what they find, and how long they take.
FAULTS := kills disk lost-index crowds replay
PARSERS := stream journal importers
FUZZ_SECONDS ?= 300

.PHONY: faults $(FAULTS:%=faults-%) fuzz $(PARSERS:%=fuzz-%) install-fuzz

faults: $(FAULTS:%=faults-%)

$(FAULTS:%=faults-%): faults-%: install-dev
	$(BIN)/pytest -q -m slow -s tests/faults/test_$(subst -,_,$*).py $(ARGS)

.PHONY: test-pipelines
test-pipelines: install-dev
	$(BIN)/pytest -q -m slow tests/steps/test_random_pipelines.py $(ARGS)

fuzz: $(PARSERS:%=fuzz-%)

$(PARSERS:%=fuzz-%): fuzz-%: install-fuzz
	PYTHONPATH=tests $(BIN)/python -m faults.fuzz $* .build/fuzz -max_total_time=$(FUZZ_SECONDS) $(ARGS)

# It has wheels for Linux on x86-64. Elsewhere it is built with Clang's libFuzzer.
install-fuzz: install-dev
	$(UV) pip install --quiet --python $(BIN)/python atheris==3.0.0
