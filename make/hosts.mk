HOSTS := .build/hosts

$(HOSTS)/node_modules/.bin/codex:
	npm install --prefix $(HOSTS) --no-audit --no-fund @openai/codex@0.177.4 @google/gemini-cli@0.72.0 opencode-ai@1.19.5

# Drives the real hosts against a scripted model, in a network namespace with only loopback. Linux, with Node 20 or newer.
.PHONY: test-hosts
test-hosts: install-dev $(HOSTS)/node_modules/.bin/codex
	unshare --map-root-user --net sh -c 'ip link set lo up && $(BIN)/pytest -m slow tests/hosts/test_real_hosts.py $(ARGS)'
