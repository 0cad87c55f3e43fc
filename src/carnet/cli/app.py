"""The `carnet` command, whose subcommands the features declare."""

from collections.abc import Mapping
from functools import partial
from pkgutil import resolve_name

import click

from carnet.core.features import Feature, features, merged


def _section(title: str, feature: Feature) -> Mapping[str, str]:
    return feature.commands.get(title, {})


_TITLES = dict.fromkeys(title for feature in features().values() for title in feature.commands)
SECTIONS = {title: merged(partial(_section, title)) for title in _TITLES}
COMMANDS = {name: place for section in SECTIONS.values() for name, place in section.items()}


class Commands(click.Group):
    def list_commands(self, ctx: click.Context) -> list[str]:
        return list(COMMANDS)

    def get_command(self, ctx: click.Context, cmd_name: str) -> click.Command | None:
        if cmd_name not in COMMANDS:
            return None
        command: click.Command = resolve_name(COMMANDS[cmd_name])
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
        for title, names in SECTIONS.items():
            commands = {name: command for name in names if (command := self.get_command(ctx, name))}
            with formatter.section(title):
                formatter.write_dl([(name, command.get_short_help_str(70)) for name, command in commands.items()])


@click.group(cls=Commands, invoke_without_command=True, context_settings={"help_option_names": ["-h", "--help"]})
@click.version_option(package_name="carnet")
@click.option("--study", metavar="ID", hidden=True)
@click.option("--json", "as_json", is_flag=True, hidden=True)
@click.pass_context
def app(ctx: click.Context, /, **shared: object) -> None:
    """A research notebook for people and their agents. With no command, it opens in the browser."""
    if ctx.invoked_subcommand is None:
        ctx.invoke(resolve_name(COMMANDS["serve"]))
