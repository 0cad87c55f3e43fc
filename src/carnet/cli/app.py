"""The `carnet` command, whose subcommands the features declare."""

from collections.abc import Mapping
from functools import partial
from pkgutil import resolve_name

import click

from carnet.core.features import Command, Feature, Group, features, merged


def _section(title: str, feature: Feature) -> Mapping[str, Command | Group | str]:
    return feature.commands.get(title, {})


_TITLES = dict.fromkeys(title for feature in features().values() for title in feature.commands)
SECTIONS = {title: merged(partial(_section, title)) for title in _TITLES}
COMMANDS = {name: place for section in SECTIONS.values() for name, place in section.items()}
FIRST_WEEK = {name for feature in features().values() for name in feature.first_week}


def _built(name: str) -> click.Command:
    if isinstance(row := COMMANDS[name], str):
        written: click.Command = resolve_name(row)
        return written
    from carnet.cli.generated import build

    return build(name, row)


def _help_on_all(ctx: click.Context, parameter: click.Parameter, asked: bool) -> None:
    if asked and not ctx.resilient_parsing:
        ctx.meta["help_all"] = True
        click.echo(ctx.get_help())
        ctx.exit()


class Commands(click.Group):
    def list_commands(self, ctx: click.Context) -> list[str]:
        return list(COMMANDS)

    def get_command(self, ctx: click.Context, cmd_name: str) -> click.Command | None:
        if cmd_name not in COMMANDS:
            return None
        command = _built(cmd_name)
        if ctx.resilient_parsing:
            from carnet.cli.completion import with_completions

            return with_completions(command)
        return command

    def resolve_command(
        self, ctx: click.Context, args: list[str]
    ) -> tuple[str | None, click.Command | None, list[str]]:
        if args[0] not in COMMANDS and not ctx.resilient_parsing:
            raise click.NoSuchCommand(args[0], possibilities=COMMANDS, ctx=ctx)
        return super().resolve_command(ctx, args)

    def format_commands(self, ctx: click.Context, formatter: click.HelpFormatter) -> None:
        shown = COMMANDS.keys() if ctx.meta.get("help_all") else FIRST_WEEK
        for title, names in SECTIONS.items():
            if rows := [(name, _built(name).get_short_help_str(70)) for name in names if name in shown]:
                with formatter.section(title):
                    formatter.write_dl(rows)
        if others := len(COMMANDS) - len(shown):
            formatter.write_paragraph()
            formatter.write_text(f"`carnet --help-all` lists these and {others} more.")


@click.group(cls=Commands, invoke_without_command=True, context_settings={"help_option_names": ["-h", "--help"]})
@click.version_option(package_name="carnet")
@click.option(
    "--help-all",
    is_flag=True,
    is_eager=True,
    expose_value=False,
    callback=_help_on_all,
    help="Show every command and exit.",
)
@click.option("--study", metavar="ID", hidden=True)
@click.option("--json", "as_json", is_flag=True, hidden=True)
@click.pass_context
def app(ctx: click.Context, /, **shared: object) -> None:
    """A research notebook for people and their agents. With no command, it opens in the browser."""
    if ctx.invoked_subcommand is None:
        ctx.invoke(_built("serve"))
