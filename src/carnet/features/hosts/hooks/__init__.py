"""A host's hooks: they record its commands and edits as steps, and restore the briefing."""
