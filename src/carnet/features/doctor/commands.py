"""The command that checks an installation."""

import click

from carnet.base.errors import CarnetError
from carnet.cli.command import Call, command
from carnet.cli.terminal import styled, table
from carnet.features.doctor import doctor as checks

_COLOURS = {"ok": "green", "absent": "dim", "failed": "red"}


@command()
@click.option("--url", help="Also run a prompt and a follow-up on this endpoint, in a scratch notebook.")
@click.option("--model", help="The model for that. Default: the endpoint's only one.")
@click.option("--key-env", metavar="NAME", help="The environment variable that holds the endpoint's key.")
def doctor(call: Call, url: str | None, model: str | None, key_env: str | None) -> None:
    """Check the runtime, the extras and the store."""

    def as_text(checkup: checks.Checkup) -> str:
        return table(
            [
                [styled(found.state, _COLOURS[found.state]), found.name, styled(f"{found.detail} {found.next_step}")]
                for found in checkup.findings
            ]
        )

    checkup = checks.doctor(call.notebook, url=url, model=model, key_env=key_env, watch=call.watch)
    call.present(checkup, as_text)
    if not checkup.ok:
        failed = ", ".join(found.name for found in checkup.findings if found.state == "failed")
        raise CarnetError(f"These checks failed: {failed}.")
