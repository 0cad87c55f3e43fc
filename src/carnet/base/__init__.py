"""Helpers for every layer: errors, limits, settings, the disk and child processes."""
