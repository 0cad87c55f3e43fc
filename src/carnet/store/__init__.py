"""Journals, retained files and the index. This layer knows only the envelope of a record."""
