"""Dyno: a study, a folder of studies, or a sharing package."""
