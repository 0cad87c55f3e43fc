.PHONY: bench bench-growth bench-survey

# ARGS chooses areas, as in `make bench ARGS=store`. `ARGS=--quick` only sees that they run.
bench: install-analyze
	env -u PYTHONDONTWRITEBYTECODE $(BIN)/python -m bench $(ARGS)

# One area of `bench`. It makes notebooks of 1,000,000 records, which take about 5 GB.
bench-growth: install-dev
	env -u PYTHONDONTWRITEBYTECODE $(BIN)/python -m bench growth

# Linux only. ARGS gives sizes and options, as in `make bench-survey ARGS="100000 --only briefing"`.
bench-survey: install-dev
	env -u PYTHONDONTWRITEBYTECODE $(BIN)/python -m bench.survey $(ARGS)
