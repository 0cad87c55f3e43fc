VALIDATOR := .build/validator

# roc-validator needs an older rich than Carnet does, so it has an environment of its own.
$(VALIDATOR)/bin/rocrate-validator: | $(UV)
	$(UV) venv --quiet --clear --python $(BIN)/python $(VALIDATOR)
	$(UV) pip install --quiet --compile-bytecode --python $(VALIDATOR)/bin/python roc-validator==0.13.0

test: $(VALIDATOR)/bin/rocrate-validator

.PHONY: test-privacy
test-privacy: install-dev
	PRIVACY_SEEDS=40 PRIVACY_ROUNDS=2 $(BIN)/pytest tests/sharing/test_private_stays_private.py
