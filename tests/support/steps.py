"""Scripts to observe, and marks for the tests that need what a machine may lack."""

import shutil
import sys
from textwrap import dedent

import pytest

from carnet.features.steps.strace import can_trace

PYTHON = sys.executable
needs_strace = pytest.mark.skipif(not can_trace(), reason="strace is missing, or may not trace here")
needs_r = pytest.mark.skipif(not shutil.which("Rscript"), reason="R is not installed")
each_observer = pytest.mark.parametrize(
    "observer", [pytest.param((), id="strace", marks=needs_strace), pytest.param(("--no-trace",), id="audit-hook")]
)

CLEAN = """
    rows = [line for line in open("raw.csv") if "NA" not in line]
    open("clean.csv", "w").writelines(rows)
"""
PLOT = """
    bars = [f'<rect y="{30 * n}" width="{20 * int(row.split(",")[1])}" height="24" fill="teal"/>'
            for n, row in enumerate(list(open("clean.csv"))[1:])]
    open("figure.svg", "w").write(f'<svg xmlns="http://www.w3.org/2000/svg" viewBox="0 0 200 90">{"".join(bars)}</svg>')
"""
RAW = "group,score\na,3\nb,NA\nc,7\n"


def write(project, files):
    for name, text in files.items():
        (project / name).parent.mkdir(parents=True, exist_ok=True)
        (project / name).write_text(dedent(text).removeprefix("\n"))


def edges(step, side):
    return {edge["path"]: edge["how"] for edge in step[side]}


def pipeline(study):
    """raw.csv → clean.csv → figure.svg, with an observation on the figure that supports the hypothesis."""
    import carnet

    write(study.notebook.project, {"raw.csv": RAW, "clean.py": CLEAN, "plot.py": PLOT})
    steps = [carnet.execute(study, [PYTHON, script]) for script in ("clean.py", "plot.py")]
    return *steps, study.add("observation", "Group c scores higher", cite="figure.svg", supports=study.hypothesis.id)
