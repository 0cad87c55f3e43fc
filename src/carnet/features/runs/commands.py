"""Commands that run a prompt, and show its bytes and what it changed."""

import json
import sys
from contextlib import suppress
from pathlib import Path
from typing import Any, get_args

import click

from carnet.base.documents import read_document
from carnet.base.errors import CarnetError
from carnet.base.progress import Progress, Text
from carnet.cli.command import Call, command, given, tag_option, text_or_stdin, together
from carnet.cli.generated import options_of
from carnet.cli.present import flags, marked, one_line, short
from carnet.cli.terminal import inert, say, styled, table
from carnet.core.jobs import Job
from carnet.features.models.conversation import Role
from carnet.features.models.endpoints import NoEndpoint
from carnet.features.runs.changes import Changes
from carnet.features.runs.run import Run
from carnet.features.runs.submit import LAST, RunRequest, estimate_run, local_request, submit_run
from carnet.features.runs.tools import read_tools
from carnet.features.runs.turns import call_text
from carnet.features.runs.wire import Wire
from carnet.views.labels import label


def _extra_fields(ctx: click.Context, parameter: click.Parameter, pairs: tuple[str, ...]) -> dict[str, Any] | None:
    fields: dict[str, Any] = {}
    for pair in pairs:
        name, equals, value = pair.partition("=")
        if not (name and equals):
            raise click.BadParameter(f"{pair!r} is not NAME=VALUE.")
        if name in fields:
            raise click.BadParameter(f"{name} is given more than once.")
        try:
            fields[name] = json.loads(value)
        except (ValueError, RecursionError) as error:
            if value.lstrip().startswith(("{", "[")):
                raise click.BadParameter(f"The value of {name} is not valid JSON: {error}.") from None
            fields[name] = value
    return fields or None


def _turns(ctx: click.Context, parameter: click.Parameter, turns: tuple[tuple[str, str], ...]) -> Any:
    return [{"role": role, "content": content} for role, content in turns] or None


tools_option = click.option(
    "--tools",
    metavar="FILE",
    multiple=True,
    callback=lambda ctx, parameter, typed: read_tools(typed) or None,
    help="A list of tools, each with a name, description, parameters and perhaps a result. Or FILE.py:FUNCTION.",
)
conversation_options = together(
    click.option(
        "--turn",
        "turns",
        type=(click.Choice(get_args(Role)), str),
        multiple=True,
        callback=_turns,
        metavar="ROLE TEXT",
        help="An earlier turn, such as one of the user or the assistant. Repeat for more.",
    ),
    click.option("--prefill", metavar="TEXT", help="The start of the reply, which the model goes on from."),
    tools_option,
    click.option("--tool-rounds", type=click.IntRange(0), help="How often tool calls are answered. Default: 8."),
    click.option(
        "--schema",
        "json_schema",
        metavar="FILE",
        callback=lambda ctx, parameter, typed: typed and read_document(Path(typed).expanduser()),
        help="A JSON schema that the answer must fit.",
    ),
    click.option("--system", help="The system instruction."),
    options_of(RunRequest, "thinking"),
    click.option("--max-tokens", type=click.IntRange(1), help="Thinking and answer share it. Default: 2048."),
    click.option("--temperature", type=click.FloatRange(0), help="Default: 0."),
)


@command()
@click.argument("prompt", required=False, callback=text_or_stdin)
@options_of(RunRequest, "title")
@tag_option
@click.option("--url", help="An OpenAI-compatible endpoint, by address or name. Default: the model that is running.")
@click.option(
    "--model",
    help="Default: the endpoint's only model. One in the library or on the hub is started. A hosted one is "
    "openai:NAME, anthropic:NAME, gemini:NAME, openrouter:NAME or azure:NAME.",
)
@options_of(RunRequest, "key_env api", {"key_env": "--key-env NAME"})
@conversation_options
@click.option("--image", "images", metavar="PATH", multiple=True, help="Send it with the prompt. Repeat for more.")
@click.option("--seed", type=int, help="Default: 0.")
@click.option(
    "--extra", metavar="NAME=VALUE", multiple=True, callback=_extra_fields, help="A request field, as in top_p=0.9."
)
@options_of(RunRequest, "revise unset follow_up draft")
@click.option("--estimate", is_flag=True, help="Say what it would cost, and send nothing.")
def run(call: Call, /, estimate: bool, **options: Any) -> None:
    """Run a prompt on a model and keep the record.

    The answer goes to standard output, and thinking to standard error. A PROMPT of - reads standard input.
    """
    earlier = options["revise"] or options["follow_up"]
    if options["prompt"] is None and not options["revise"]:
        raise click.UsageError("Give a PROMPT, or a run to --revise.")
    request = local_request(call.notebook, given(options))
    # A conversation goes on in its own study, unless another is named.
    is_elsewhere = earlier and earlier != LAST and not call.named_study
    study = call.notebook.study(call.notebook.record(earlier).study) if is_elsewhere else call.study
    if estimate:
        call.present(estimate_run(study, request), lambda found: styled(found.text))
        return
    try:
        submitted = submit_run(study, request, watch=call.watch)
        call.progress.close()
    except NoEndpoint as lack:
        submitted = submit_run(study, request.model_copy(update=_start_a_model(call, request, lack)))
    if not isinstance(submitted, Job):
        call.present(submitted, one_line)
        return
    live = _LiveText(call)
    with suppress(KeyboardInterrupt):  # The job has recorded it as a cancel.
        submitted.run(live.show)
    finished = submitted.read()
    live.end()
    call.present(finished, live.unseen)
    _report(finished)


def _start_a_model(call: Call, request: RunRequest, lack: NoEndpoint) -> dict[str, str]:
    """Typing a model's name permits its download and its start. Any other takes a yes."""
    from carnet.features.models import library, models

    name = lack.model or library.SMALL_MODEL
    if not (request.model and models.can_be_started(name)):
        is_here = library.find(name) is not None
        fetching = "" if is_here else " It is downloaded first (0.3 GB), along with llama.cpp."
        can_offer = call.can_ask and (is_here or name == library.SMALL_MODEL)
        if not (can_offer and call.confirm(f"No endpoint is ready. Start {name}?{fetching}", default=True)):
            raise lack
    server = models.start(call.notebook, name, watch=call.watch)
    call.progress.close()
    say(f"{server.model} is running. {server.runs_on} `carnet models stop` frees its memory.", tone="dim")
    return {"url": server.name, "model": server.model}


class _LiveText:
    """Streams to whichever terminal there is. A pipe gets the answer at the end, as text may prove to be thinking."""

    def __init__(self, call: Call) -> None:
        self._on_stdout = sys.stdout.isatty() and not call.as_json
        self._is_seen = self._on_stdout or sys.stderr.isatty()
        self._channel = ""

    def show(self, update: Progress | Text) -> None:
        if isinstance(update, Progress):
            say(update.label, tone="dim")
        if not (self._is_seen and isinstance(update, Text)):
            return
        if update.replaces:
            if update.channel == "thinking":
                say("\n(That was thinking. The answer follows.)", tone="dim")
                self._channel = ""
            return
        if self._channel not in ("", update.channel):
            click.echo("\n", err=True)
        self._channel = update.channel
        is_aside = update.channel == "thinking" or not self._on_stdout
        click.echo(styled(update.text, "dim" if is_aside else None), nl=False, err=is_aside)

    def end(self) -> None:
        if self._channel:
            click.echo(err=not self._on_stdout)

    def unseen(self, run: Run) -> str:
        if not self._is_seen:
            say(run.thinking)
        return "" if self._on_stdout else inert(run.answer)


def _report(run: Run) -> None:
    tokens, rate = (run.usage or {}).get("completion_tokens"), run.timings.tokens_per_second
    facts: list[Any] = [run.model, tokens and f"{tokens} tokens", rate and f"{rate:g} tokens/s"]
    facts.append(run.cost and run.cost.usd != 0 and f"cost {run.cost.text}")
    click.echo(f"{short(run.id)} {flags(run)} {styled(' · '.join(filter(None, facts)), 'dim')}", err=True)
    for notice in [
        *map(call_text, run.reply.tool_calls),
        *(one.text for one in run.resent if one.without),
        *run.notices,
    ]:
        say(notice, tone="yellow")
    if run.state == "completed":
        return
    again = f"carnet run --revise {run.id[:8]}"
    if run.context_full:
        next_step = f"It is on record. Once there is room: `{again}`."
    elif run.retry_max_tokens:
        next_step = f"A retry may or may not finish: `{again} --max-tokens {run.retry_max_tokens}`."
    else:
        next_step = f"It is on record. To send it again: `{again}`."
    raise CarnetError(run.error or f"The run's state is {run.state}.", next_step)


def wire_text(wire: Wire) -> str:
    heading = "Request" if wire.exact else "Request, without the turns that were redacted or are not here"
    own = [styled(heading, "bold"), inert(wire.request or ""), styled("\nResponse", "bold"), inert(wire.raw)]
    return "\n".join([*map(wire_text, wire.earlier), *own])


def changes_text(found: Changes) -> str:
    if not found.lineage:
        say("This run neither revises nor follows another.")
    blocks = [
        table(
            [
                [short(run.id), styled(run.title), styled(f"(the next {run.leads_on_by} it)", "dim")]
                for run in found.lineage
            ]
        ),
        table([[label(c.name), styled(f"{json.dumps(c.before)} → {json.dumps(c.after)}")] for c in found.settings]),
        *(f"{styled(label(name), 'bold')}\n{marked(spans)}" for name, spans in found.texts.items()),
    ]
    return "\n\n".join(filter(None, blocks))
