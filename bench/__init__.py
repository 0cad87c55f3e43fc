"""Carnet's speed beside its peers. docs/speed.md has the method and the figures."""

import sys
from pathlib import Path

# The tests' helpers, under the name that pytest gives them.
sys.path.append(str(Path(__file__).parent.parent / "tests"))
