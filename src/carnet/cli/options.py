"""Options that several commands take in the same words."""

from collections.abc import Callable
from functools import reduce
from typing import Any, TypeVar

import click

from carnet.core.entries import spelt_plainly

F = TypeVar("F", bound=Callable[..., Any])

on_option = click.option("--on", metavar="ID", help="The entry or run that it is about.")
tag_option = click.option("--tag", "tags", multiple=True, help="A tag. Repeat for more.")
key_env_option = click.option(
    "--key-env", metavar="NAME", help="The environment variable that holds the endpoint's key."
)
yes_option = click.option("--yes", is_flag=True, help="Approve the review, with its acknowledgements.")


class Word(click.Choice[str]):
    """A choice in any spelling."""

    def normalize_choice(self, choice: object, ctx: click.Context | None) -> str:
        return str(spelt_plainly(choice))


def together(*options: Callable[[Any], Any]) -> Callable[[F], F]:
    """Several as one, in the order of the help."""
    return lambda function: reduce(lambda decorated, option: option(decorated), reversed(options), function)
