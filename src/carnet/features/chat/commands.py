"""Commands for the built-in chat."""

import sys
from collections.abc import Iterator
from contextlib import suppress
from typing import Any

import click

from carnet.base.errors import CarnetError, NotFound
from carnet.base.progress import Progress, Text
from carnet.base.wording import abridged, cut_in_the_middle
from carnet.cli.command import Call, command, text_or_stdin
from carnet.cli.present import when
from carnet.cli.terminal import inert, say, styled, table
from carnet.core.jobs import Job
from carnet.features.chat.reading import ChatSummary, ChatView, TurnView, list_chats, read_chat, read_turn
from carnet.features.chat.talking import Update, follow, start_compaction, start_turn
from carnet.features.chat.transcript import Event, Verdict
from carnet.features.chat.turn import Turn

_LINE_CHARACTERS = 160
_VERDICTS: dict[str, Verdict] = {"y": "yes", "n": "no", "a": "all"}


@command()
@click.argument("message", required=False, callback=text_or_stdin)
@click.option("--chat", "name", metavar="ID", help="Go on with this chat.")
@click.option("--continue", "-c", "goes_on", is_flag=True, help="Go on with the study's newest chat.")
@click.option("--compact", is_flag=True, help="Summarise the older part of that chat, and send nothing else.")
@click.option("--url", help="An endpoint, by address or name. Default: as in Settings, or the model that is running.")
@click.option("--model", help="The endpoint's model, or anthropic:NAME or openai:NAME.")
@click.option("--yes", is_flag=True, help="Allow every command and edit that the agent asks for.")
def chat(
    call: Call, /, message: str | None, name: str | None, goes_on: bool, compact: bool, yes: bool, **to: Any
) -> None:
    """Talk with the built-in agent, which keeps the notebook, edits files and runs commands.

    Without a MESSAGE it asks for one after another; /compact compacts, and Ctrl-D leaves. A MESSAGE of - reads standard
    input. With no terminal and no --yes, whatever needs your leave is refused.
    """
    if compact and message is not None:
        raise click.UsageError("--compact takes no MESSAGE.")
    if message is None and not compact and (call.as_json or not call.can_ask):
        raise click.UsageError("Give a MESSAGE.")
    if not name and (goes_on or compact):
        if not (newest := list_chats(call.scope, limit=1)):
            raise NotFound("There is no chat to go on with.", "Start one with `carnet chat MESSAGE`.")
        name = newest[0].id
    to["keep_model"] = True
    if compact:
        turn = _carry_out(call, start_compaction(call.notebook, name or "", **to), yes)
    elif message is not None:
        turn = _carry_out(call, start_turn(call.study, message, chat=name, **to), yes)
    else:
        return _converse(call, name, yes, to)
    if turn.state != "completed":
        raise CarnetError(turn.error or "It was stopped.", f"Go on with `carnet chat --chat {turn.chat} MESSAGE`.")
    return None


def _converse(call: Call, name: str | None, yes: bool, to: dict[str, Any]) -> None:
    import readline  # noqa: F401  It gives input() a history and line editing.

    say("Ctrl-C stops the agent, /compact compacts, and Ctrl-D leaves.", tone="dim")
    with suppress(EOFError, KeyboardInterrupt):
        while True:
            if not (message := input("› ").strip()):
                continue
            try:
                if message == "/compact" and name:
                    job = start_compaction(call.notebook, name, **to)
                else:
                    job = start_turn(call.study, message, chat=name, **to)
                name = job.intent.chat
                say(_carry_out(call, job, yes).error or "", tone="red")
            except CarnetError as error:
                say(str(error), tone="red")
    click.echo(err=True)


def _carry_out(call: Call, job: Job[Turn], yes: bool) -> TurnView:
    screen = _Screen(call, yes)
    with suppress(KeyboardInterrupt, click.Abort):  # The turn has recorded it as a cancel.
        follow(job, permit=screen.permit, watch=screen.show)
    screen.end_line()
    turn = read_turn(call.notebook, job.id)
    call.present(turn, lambda _: "" if screen.streams else inert(turn.answer))
    say(_standing(read_chat(call.notebook, job.id, limit=1)), tone="dim")
    return turn


class _Screen:
    """The lead's words stream to a terminal. What the agents do goes to standard error, a line each."""

    def __init__(self, call: Call, yes: bool) -> None:
        self.streams = sys.stdout.isatty() and not call.as_json
        self._call, self._yes = call, yes
        self._channel = ""

    def show(self, update: Update) -> None:
        what, who = update.what, f"{update.specialist}: " if update.specialist else ""
        if isinstance(what, Text):
            if self.streams and not who:
                self.end_line(unless=what.channel)
                self._channel, is_aside = what.channel, what.channel == "thinking"
                click.echo(styled(what.text, "dim" if is_aside else None), nl=False, err=is_aside)
            return
        for line in [f"{what.label}…"] if isinstance(what, Progress) else _doings(what):
            self.end_line()
            say(who + line, tone="yellow" if isinstance(what, Event) and what.failed else "dim")

    def end_line(self, unless: str = "") -> None:
        if self._channel not in ("", unless):
            click.echo(err=self._channel == "thinking")
            self._channel = ""

    def permit(self, question: Event) -> Verdict:
        if self._yes:
            return "yes"
        self.end_line()
        if not self._call.can_ask:
            say("That needs your leave, and there is no terminal to ask at. --yes gives it.", tone="yellow")
            return "no"
        say(f"{question.about}?", tone="bold")
        say(question.text)
        choice = click.Choice(list(_VERDICTS), case_sensitive=False)
        return _VERDICTS[click.prompt("Yes, no, or all of this sort in this turn", "n", type=choice, err=True)]


def _doings(event: Event) -> list[str]:
    if event.type == "compaction":
        return [f"Compacted to about {event.tokens or 0:,} tokens, with a {event.about} summary."]
    if event.type in ("result", "report"):
        return [abridged(f"← {event.text}", _LINE_CHARACTERS)]
    return [abridged(f"→ {call.name} {call.arguments}", _LINE_CHARACTERS) for call in event.calls]


def _standing(chat: ChatView) -> str:
    filled = chat.tokens and chat.context and f"context {chat.tokens:,} of {chat.context:,}"
    facts = [chat.name, *(turn.model for turn in chat.turns[-1:]), filled, f"cost {chat.cost.text}"]
    return " · ".join(str(fact) for fact in facts if fact)


@command()
@click.argument("id", required=False)
def chats(call: Call, id: str | None) -> None:
    """List chats with the built-in agent, or show one's transcript."""

    def listing(found: list[ChatSummary]) -> str:
        rows = [
            [styled(each.name, "cyan"), styled(when(each.at), "dim"), "[Running] " * each.running + styled(each.title)]
            for each in found
        ]
        return table(rows) or "There is no chat yet. Start one with `carnet chat`."

    def whole(chat: ChatView) -> str:
        return "\n".join([*(line for turn in chat.turns for line in _lines(turn)), styled(_standing(chat), "dim")])

    if id:
        call.present(read_chat(call.notebook, id), whole)
    else:
        call.present(list_chats(call.notebook.study(call.named_study) if call.named_study else call.notebook), listing)


def _lines(turn: TurnView) -> Iterator[str]:
    for event in turn.events:
        if event.type == "message":
            yield styled(f"{turn.specialist or ''}› {cut_in_the_middle(event.text, 2_000)}", "bold")
        elif event.type == "reply" and event.text.strip():
            yield styled(event.text)
        yield from (styled(line, "dim") for line in _doings(event))
    if turn.unfinished.answer:
        yield styled(turn.unfinished.answer)
    for task in turn.tasks:
        yield from ("    " + line.replace("\n", "\n    ") for line in _lines(task))
    yield "" if turn.state == "completed" else styled(f"[{turn.state}] {turn.error or ''}\n", "yellow")
