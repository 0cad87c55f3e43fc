"""The command that lets git track studies."""

import os
import shlex
import sys

import click

from carnet.base.errors import Conflict
from carnet.cli.command import Call, command, yes_option
from carnet.cli.present import one_line
from carnet.cli.terminal import say
from carnet.core.shared.checking import check_commit
from carnet.core.shared.commit_hook import STOP


@command()
@click.argument("studies", nargs=-1, metavar="[STUDY]...")
@click.option("--include", multiple=True, metavar="PATH", help="Let the copies of a held-back file or folder go.")
@click.option("--aggregates-only", is_flag=True, help="Of the records that wait, let only aggregates go.")
@click.option("--despite-secrets", is_flag=True, help="Go on although records hold likely secrets.")
@click.option("--check", is_flag=True, help="Share nothing: keep what is held back out of the commit, as a hook.")
@yes_option
def share(
    call: Call,
    studies: tuple[str, ...],
    include: tuple[str, ...],
    aggregates_only: bool,
    despite_secrets: bool,
    check: bool,
    yes: bool,
) -> None:
    """Let git track studies, by default all that are present."""
    if check:
        return _check(call)
    # Not above, as --check runs at every commit and needs neither.
    from carnet.cli.reviews import decide
    from carnet.features.sharing import sharing

    chosen = [*studies, *filter(None, [call.named_study])]
    choices = {"aggregates_only": aggregates_only, "despite_secrets": despite_secrets}
    review = sharing.share(call.notebook, chosen, include=include, watch=call.watch, **choices)
    call.present(decide(call, review, yes), one_line)
    say(f"Nothing is committed yet. Next: git add {shlex.quote(os.path.relpath(call.notebook.folder))} && git commit")
    return None


def _check(call: Call) -> None:
    try:
        unstaged = check_commit(call.notebook)
    except Conflict as error:
        say(f"carnet: {error.cause}", tone="red")
        say(error.next_step)
        sys.exit(STOP)
    for name in unstaged:
        say(f"carnet: the copy of {name} is held back, and was left out of the commit.", tone="yellow")
    call.present({"unstaged": unstaged}, lambda _: "")
