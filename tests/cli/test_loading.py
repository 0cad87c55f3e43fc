"""Other tests fork their commands with much already imported, which would hide a circle of imports."""

import subprocess
import sys

import carnet as library

LOAD_EACH = """
import gc, os
gc.disable()
import click, pydantic.fields, pydantic.main, sqlite3
from carnet.cli.app import COMMANDS, app

by_first_import = {}
for name, row in COMMANDS.items():
    place = row if isinstance(row, str) else getattr(row, "operation", name)
    by_first_import.setdefault((type(row), place.partition(":")[0]), []).append(name)
for names in by_first_import.values():
    if not os.fork():
        assert all(app.get_command(click.Context(app), name) for name in names)
        os._exit(0)
    print(",".join(names), os.wait()[1], flush=True)
"""


def test_each_command_loads_when_no_other_has():
    done = subprocess.run([sys.executable, "-c", LOAD_EACH], capture_output=True, text=True, check=True)

    statuses = dict(map(str.split, done.stdout.splitlines()))
    assert set(statuses.values()) == {"0"}, done.stderr


def imported_by(project, *arguments):
    command = [sys.executable, "-X", "importtime", "-m", "carnet", *arguments]
    done = subprocess.run(command, cwd=project, capture_output=True, text=True, check=True)
    return {line.rpartition("|")[2].strip() for line in done.stderr.splitlines()}


def test_a_step_that_connects_to_nothing_loads_no_http_client(study, project):
    loaded = imported_by(project, "exec", "--study", study.id, "--", "true")

    assert "sqlite3" in loaded
    assert "httpx2" not in loaded


def test_the_status_of_a_comparison_loads_no_http_client(study, project, model_server):
    (project / "cases.csv").write_text("question,expected\nWhy,so\n")
    made = library.comparisons.run(study, "cases.csv", {"plain": "{question}"}, url=model_server.url, score="contains")
    study.add("observation", "It held", results=[made.id])

    loaded = imported_by(project, "status")

    assert "carnet.core.standing" in loaded
    assert "httpx2" not in loaded
