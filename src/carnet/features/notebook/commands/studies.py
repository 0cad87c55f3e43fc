"""Commands for studies, and for what was typed into one and not sent."""

import click

from carnet.cli.command import Call, command
from carnet.cli.present import listing, short, when
from carnet.cli.terminal import say, styled, table
from carnet.core.studies import StudyItem, StudySummary, create_study, use_study
from carnet.core.working_copies import WorkingCopy, discard_working_copy, list_working_copies
from carnet.views.labels import label


@command()
@click.argument("title")
@click.option("--question", default="", help="What the study asks.")
@click.option("--hypothesis", help="Its first hypothesis.")
def new(call: Call, title: str, question: str, hypothesis: str | None) -> None:
    """Start a study, and work in it from now on."""
    study = create_study(call.notebook, title, question=question, hypothesis=hypothesis or None)
    call.present(use_study(call.notebook.study(study.id)), _with_hypothesis)


@command()
@click.argument("id")
def use(call: Call, id: str) -> None:
    """Work in another study from now on."""
    call.present(use_study(call.notebook.study(id)), _with_hypothesis)


@command()
def studies(call: Call) -> None:
    """List the studies, newest first, and say which are shared."""

    def as_text(found: list[StudySummary]) -> str:
        if elsewhere := call.notebook.store.on_other_branches(call.notebook.store.layout.tracking.shared()):
            say(f"Shared studies that are on other branches, and not on this one: {len(elsewhere):,}.")
        elif not found:
            say('There is no study here yet. Start one with `carnet new "A title"`.')
        current = call.notebook.remembered_study()
        rows = [
            ["*" if s.id == current else " ", short(s.id), styled(when(s.at), "dim"), styled(s.title)] for s in found
        ]
        if any(study.shared for study in found):
            for row, study in zip(rows, found, strict=True):
                row.insert(3, styled("shared", "yellow") if study.shared else styled("private", "dim"))
        return table(rows)

    call.present(call.notebook.studies(), as_text)


def _with_hypothesis(study: StudyItem) -> str:
    return listing([item for item in (study, study.hypothesis) if item])


@command("working-copies")
@click.option("--discard", metavar="ID", help="Throw this one away.")
def working_copies(call: Call, discard: str | None) -> None:
    """List the prompts and notes left unsent in the browser."""

    def as_text(copies: list[WorkingCopy]) -> str:
        return "\n\n".join(
            f"{styled(copy.id, 'cyan')}  {copy.form}  {styled(when(copy.saved_at), 'dim')}\n"
            + table([[styled(label(name), "dim"), styled(str(value))] for name, value in copy.writing.items()])
            for copy in copies
            if copy.writing
        )

    call.present(discard_working_copy(call.study, discard) if discard else list_working_copies(call.study), as_text)
