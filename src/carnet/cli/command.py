"""What commands share: common options, the notebook, and how a result or a failure is put out."""

import io
import logging
import os
import signal
import stat
import sys
from collections import Counter
from collections.abc import Callable, Iterable, Sequence
from contextlib import suppress
from functools import cached_property, reduce, wraps
from typing import Any, Concatenate, ParamSpec, TypeVar

import click
from pydantic_core import to_json

from carnet.base import limits
from carnet.base.errors import CarnetError
from carnet.base.progress import Progress, Text
from carnet.cli.terminal import ProgressDisplay, say, styled
from carnet.core.entries import spelt_plainly
from carnet.core.notebook import Notebook, Scope, Study

P = ParamSpec("P")
T = TypeVar("T")
F = TypeVar("F", bound=Callable[..., Any])
_PIPED, _READ_BY = "carnet.piped", "carnet.read_by"

on_option = click.option("--on", metavar="ID", help="The entry or run that it is about.")
tag_option = click.option("--tag", "tags", multiple=True, help="A tag. Repeat for more.")
all_option = click.option("--all", "everywhere", is_flag=True, help="Every study, not only the current one.")
yes_option = click.option("--yes", is_flag=True, help="Approve the preview, with its acknowledgements.")


class _Inbox(Study):
    """Says so at its first use, which a command that is refused never reaches."""

    @cached_property
    def id(self) -> str:
        say("No study is chosen, so this uses the Inbox. Choose one with `carnet use` or --study.", tone="yellow")
        return super().id


class Call:
    """One invocation of a command."""

    def __init__(self, *, as_json: bool, study: str | None) -> None:
        self.as_json = as_json
        self.named_study = study
        self.progress = ProgressDisplay()
        self.has_presented = False
        context = click.get_current_context(silent=True)
        self._has_read_a_pipe = bool(context and context.meta.get(_PIPED))

    @cached_property
    def notebook(self) -> Notebook:
        notebook = Notebook.open()
        notebook.ask = (lambda question: self.confirm(styled(question))) if self.can_ask else None
        notebook.has_read_a_pipe = self._has_read_a_pipe
        return notebook

    @cached_property
    def study(self) -> Study:
        """Where a command writes: the chosen study, or else the Inbox."""
        if self.named_study is None:
            return self.notebook.current_study() or _Inbox(self.notebook, None)
        return self.notebook.study(self.named_study)

    @property
    def scope(self) -> Scope:
        """Where a command reads: the chosen study, or else the whole notebook."""
        return self.study if self.named_study else self.notebook.current_study() or self.notebook

    @property
    def can_ask(self) -> bool:
        return all(stream and not stream.closed and stream.isatty() for stream in (sys.stdin, sys.stderr))

    def confirm(self, question: str, *, default: bool = False) -> bool:
        self.progress.close()
        return click.confirm(question, default=default, err=True)

    def watch(self, update: Progress | Text) -> None:
        if isinstance(update, Progress):
            self.progress.show(update)

    def present(self, result: T, as_text: Callable[[T], str]) -> None:
        self.progress.close()
        self.has_presented = True
        if self.as_json:
            indent = 2 if sys.stdout.isatty() else None
            click.echo(to_json(result, indent=indent, inf_nan_mode="strings"))
        elif text := as_text(result):
            click.echo(text)

    def present_pages(self, pages: Iterable[Sequence[Any]]) -> None:
        """One JSON list, written as it is read."""
        for page in pages:
            click.echo((b"," if self.has_presented else b"[") + to_json(page, inf_nan_mode="strings")[1:-1], nl=False)
            self.has_presented = True
        click.echo("]" if self.has_presented else "[]")


class ClickCommand(click.Command):
    def parse_args(self, ctx: click.Context, args: list[str]) -> list[str]:
        """Click would keep the last value of a repeated option, and drop the others in silence."""
        *_, typed = self.make_parser(ctx).parse_args(list(args))
        for option, count in Counter(() if ctx.resilient_parsing else typed).items():
            if count > 1 and isinstance(option, click.Option) and not (option.multiple or option.is_flag):
                ctx.fail(f"{option.opts[0]} takes one value, and is given {count} times.")
        rest = super().parse_args(ctx, args)
        if not ctx.resilient_parsing:
            self._place_piped_text(ctx)
        return rest

    def _place_piped_text(self, ctx: click.Context) -> None:
        """A title's later lines are the body. A `-` that reads nothing is refused, as the text would be lost."""
        if (reader := ctx.meta.get(_READ_BY)) == "title":
            title, _, body = ctx.params["title"].lstrip().partition("\n")
            if body.strip() and ctx.params.get("body", "") is not None:
                ctx.fail("A title is one line, and the piped text has more. Leave out --body, and those are the body.")
            ctx.params |= {"title": title} | ({"body": body.lstrip("\r\n")} if body.strip() else {})
        dashes = [one for one in self.params if one.type is click.STRING and ctx.params.get(one.name or "") == "-"]
        if dashes and not reader and _is_redirected():
            readers = ", ".join(_name(one) for one in self.params if one.callback is text_or_stdin)
            advice = f"These do: {readers}." if readers else 'Give the text as "$(cat)".'
            ctx.fail(f"{_name(dashes[0])} does not read standard input. {advice} For a dash itself, add </dev/null.")


def _name(parameter: click.Parameter) -> str:
    return parameter.opts[0] if isinstance(parameter, click.Option) else parameter.human_readable_name


def _is_redirected() -> bool:
    """Whether standard input is a pipe or a file, and not a terminal, /dev/null or closed."""
    with suppress(OSError):
        return not stat.S_ISCHR(os.fstat(0).st_mode)
    return False


def command(
    name: str | None = None, **settings: Any
) -> Callable[[Callable[Concatenate[Call, P], None]], click.Command]:
    """Like click.command, for a function whose first parameter is a Call."""

    def decorate(function: Callable[Concatenate[Call, P], None]) -> click.Command:
        @wraps(function)
        def invoke(*, as_json: bool, study: str | None, **options: Any) -> None:
            before_command = click.get_current_context().find_root().params
            call = Call(as_json=as_json or before_command["as_json"], study=study or before_command["study"])
            _log_to_stderr()
            signal.signal(signal.SIGTERM, signal.default_int_handler)  # So that a job records its end.
            try:
                function(call, **options)  # type: ignore[call-arg]
            except CarnetError as error:
                _fail(call, error)
            finally:
                call.progress.close()

        made: click.Command = click.command(name, **{"cls": ClickCommand} | settings)(invoke)
        made.params += [
            click.Option(
                ["--study"], metavar="ID", help="The study. Default: CARNET_STUDY, or the last `new` or `use`."
            ),
            click.Option(["--json", "as_json"], is_flag=True, help="Print one JSON value."),
        ]
        return made

    return decorate


def group(name: str, summary: str, listing: click.Command, *others: click.Command) -> click.Group:
    """A group that lists when it is given no command."""

    @click.group(name, help=summary, invoke_without_command=True, params=list(listing.params))
    @click.pass_context
    def commands(ctx: click.Context, /, **options: object) -> None:
        if ctx.invoked_subcommand is None:
            ctx.invoke(listing, **options)
        else:
            ctx.find_root().params.update({option: value for option, value in options.items() if value})

    for command in (listing, *others):
        commands.add_command(command)
    return commands


def text_or_stdin(ctx: click.Context, parameter: click.Parameter, value: str | None) -> str | None:
    """A callback for a text that may be given as `-`."""
    if value != "-":
        return value
    if ctx.meta.setdefault(_READ_BY, parameter.name) != parameter.name:
        ctx.fail("Standard input can be read only once, and two values are given as -.")
    ctx.meta[_PIPED] = not sys.stdin.isatty()
    try:
        # One character more than any text may have, so that an endless input is refused and not awaited.
        return io.TextIOWrapper(sys.stdin.buffer, "utf-8-sig", newline="").read(limits.TEXT_CHARACTERS + 1)
    except UnicodeDecodeError as error:
        raise click.ClickException(f"Standard input is not UTF-8 text: {error}.") from None


def given(options: dict[str, Any]) -> dict[str, Any]:
    """The options that were typed, so that the operation's own defaults stand for the rest."""
    return {name: value for name, value in options.items() if value is not None and value != ()}


def require_completed(job: Any) -> None:
    if job.state != "completed":
        raise CarnetError(job.error or f"It ended as {job.state}.", "What it did until then is on record.")


def _fail(call: Call, error: CarnetError) -> None:
    call.progress.close()
    if call.as_json and not call.has_presented:
        click.echo(to_json({"error": str(error), "code": error.code}))
    say(error.cause, tone="red")
    say(error.next_step)
    sys.exit(1)


class _Stderr(logging.Handler):
    def emit(self, record: logging.LogRecord) -> None:
        say(record.getMessage(), tone="yellow" if record.levelno >= logging.WARNING else None)


def _log_to_stderr() -> None:
    log = logging.getLogger("carnet")
    log.setLevel(logging.INFO)
    log.handlers, log.propagate = [_Stderr()], False


class Word(click.Choice[str]):
    """A choice in any spelling."""

    def normalize_choice(self, choice: object, ctx: click.Context | None) -> str:
        return str(spelt_plainly(choice))


def together(*options: Callable[[Any], Any]) -> Callable[[F], F]:
    """Several as one, in the order of the help."""
    return lambda function: reduce(lambda decorated, option: option(decorated), reversed(options), function)
