"""This folder goes on the PYTHONPATH of an observed command, so it holds nothing else."""
