"""Other tests fork their commands with much already imported, which would hide a circle of imports."""

import subprocess
import sys

LOAD_EACH = """
import gc, os
gc.disable()
import click, pydantic.fields, pydantic.main, sqlite3
from carnet.cli.app import app

context = click.Context(app)
for name in app.list_commands(context):
    if not os.fork():
        assert app.get_command(context, name)
        os._exit(0)
    print(name, os.wait()[1], flush=True)
"""


def test_each_command_loads_when_no_other_has():
    done = subprocess.run([sys.executable, "-c", LOAD_EACH], capture_output=True, text=True, check=True)

    statuses = dict(map(str.split, done.stdout.splitlines()))
    assert set(statuses.values()) == {"0"}, done.stderr
