"""Shared studies: what of them git may take, decided as it is written and again before it is committed."""
