"""Studies, entries, evidence, search, citations and jobs."""
