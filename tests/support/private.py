"""A project whose `data/` git ignores, with a canary in it."""

import subprocess

import pytest

import carnet as library
from support.steps import PYTHON, write

CANARY = "Ada-Canary"
FILES = {
    "data/p.csv": f"name,score\n{CANARY},3\n",
    "clean.py": "text = open('data/p.csv').read(); print(text); open('clean.csv', 'w').write(text + 'clean')",
    "plot.py": "print(open('clean.csv').read()); open('figure.svg', 'w').write('<svg/>')",
}


def git(project, *words):
    subprocess.run(["git", *words], cwd=project, check=True, capture_output=True)


def ignore(project, *rules):
    git(project, "init", "-q")
    (project / ".gitignore").write_text("\n".join(rules))


@pytest.fixture
def private(project):
    write(project, FILES)
    ignore(project, "data/")
    return project / "data" / "p.csv"


def run(study, *scripts, **options):
    return [library.execute(study, [PYTHON, script], **options) for script in scripts]
