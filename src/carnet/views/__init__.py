"""What a record shows: blocks, figures, and their renderers."""
