"""The briefing, as its command prints it."""

from carnet.cli.terminal import styled
from carnet.features.briefing.assembly import Briefing


def briefing_text(made: Briefing) -> str:
    return "\n".join(styled(line, "bold" if line.startswith("#") else None) for line in made.text.split("\n"))
