"""The feature's pages."""
