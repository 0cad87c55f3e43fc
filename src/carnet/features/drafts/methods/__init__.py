"""The Methods draft: a model's account of a study, checked by code against its sources."""
