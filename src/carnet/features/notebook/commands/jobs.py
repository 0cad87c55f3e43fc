"""Commands for the jobs of every process."""

import time

import click

from carnet.base.progress import Text
from carnet.cli.command import Call, command
from carnet.cli.present import flags, short, when
from carnet.cli.terminal import styled, table
from carnet.core import jobs as operations
from carnet.core.features import provided
from carnet.core.items import expect
from carnet.core.jobs import POLL_SECONDS, JobItem
from carnet.core.pace import job_facts


@command()
@click.option("--limit", type=click.IntRange(1), default=20, show_default=True, help="The most recent ones to list.")
@click.option("--follow", metavar="ID", help="Show one job's output or progress as it comes, until it ends.")
def jobs(call: Call, limit: int, follow: str | None) -> None:
    """List the running and recent jobs of every process.

    `carnet endpoints` tells whether a server is still busy with one that was cancelled.
    """
    if follow and (job := operations.local_job(call.notebook, follow)):
        while running := operations.local_job(call.notebook, job.id):
            _show_progress(call, running)
        ended = f"The {job.kind} has ended. It keeps no outcome here: the result is where it was started."
        call.present({"id": job.id, "kind": job.kind, "running": False}, lambda _: ended)
    elif follow:
        call.present(_followed(call, follow), lambda job: table([_row(job)]))
    else:
        call.present(operations.list_jobs(call.notebook, limit=limit), lambda found: table(list(map(_row, found))))


def _followed(call: Call, ref: str) -> JobItem:
    job = expect(JobItem, call.notebook.get(ref))
    for text_of in provided(f"text_of_{job.kind}"):
        for updates in text_of(call.notebook, job.id):
            for update in updates:
                _echo(update)
            time.sleep(0 if updates else POLL_SECONDS)
        click.echo(err=True)
    while (job := expect(JobItem, call.notebook.get(job.id))).state == "running":
        _show_progress(call, job)
    return job


def _show_progress(call: Call, job: JobItem) -> None:
    if job.progress:
        call.watch(job.progress)
    time.sleep(4 * POLL_SECONDS)


def _echo(update: Text) -> None:
    if not update.replaces:
        click.echo(styled(update.text, "dim" if update.channel == "thinking" else None), nl=False, err=True)


def _row(job: JobItem) -> list[str]:
    headline = f"{styled(job.title)} {flags(job)}"
    return [
        short(job.id),
        styled(when(job.at), "dim"),
        styled(job.kind),
        headline,
        styled(" · ".join(job_facts(job)), "dim"),
    ]
