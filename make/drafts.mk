.PHONY: test-drafts

# The Methods draft and What next on the embedded small model. It prints what the model wrote.
test-drafts: install-dev
	$(BIN)/pytest -m slow -s tests/drafts/test_drafts.py $(ARGS)
