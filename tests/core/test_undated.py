"""A figure that is the same but for its date is unchanged. Matplotlib and R write the files."""

import shutil
import subprocess
import time

import pytest

from carnet.base import limits
from carnet.core.entries import add_entry
from carnet.core.files.undated import undated_digest


def plot(path, heights, year):
    from matplotlib.figure import Figure

    figure = Figure(figsize=(1, 1))
    axes = figure.subplots()
    axes.imshow([[1, 2], [3, 4]])
    axes.bar([0, 1], heights, hatch="/")
    axes.scatter([0, 1], heights, s=[5, 9])
    path.parent.mkdir(exist_ok=True)
    with pytest.MonkeyPatch.context() as patch:
        patch.setenv("SOURCE_DATE_EPOCH", str(year * 365 * 86400))
        figure.savefig(path, metadata={"Creation Time": "x" * year} if path.suffix == ".png" else None)
    return path.read_bytes()


@pytest.mark.parametrize("suffix", ["pdf", "svg", "png", "eps"])
def test_a_figure_made_again_marks_nothing_until_it_shows_something_else(study, suffix):
    path = study.notebook.project / "figures" / f"plot.{suffix}"
    first = plot(path, [1, 2], 1)
    claim = add_entry(study, "observation", "Taller", cite=[path, path.parent])
    assert plot(path, [1, 2], 2) != first
    again = study.notebook.get(claim.id)
    assert not again.needs_review
    assert {(cited.freshness, cited.reason) for cited in again.citations} == {
        ("unchanged", "The same but for its date.")
    }
    plot(path, [1, 2.1], 1)
    assert {cited.freshness for cited in study.notebook.get(claim.id).citations} == {"changed"}


@pytest.mark.skipif(not shutil.which("Rscript"), reason="needs R")
def test_the_pdfs_of_r(tmp_path):
    draw = "for (d in c('pdf', 'cairo_pdf')) for (n in 3:4) { get(d)(paste0(d, n, '%s.pdf')); plot(1:n); dev.off() }"
    subprocess.run(["Rscript", "-e", draw % "a"], cwd=tmp_path, check=True)
    time.sleep(1)
    subprocess.run(["Rscript", "-e", draw % "b"], cwd=tmp_path, check=True)
    for device in ("pdf", "cairo_pdf"):
        first, again, other = ((tmp_path / f"{device}{name}.pdf").read_bytes() for name in ("3a", "3b", "4a"))
        assert first != again
        assert undated_digest("a.pdf", [first]) == undated_digest("a.pdf", [again]) != undated_digest("a.pdf", [other])


def test_in_a_figure_past_the_limit_a_new_date_is_a_change(study, monkeypatch):
    monkeypatch.setattr(limits, "UNDATED_BYTES", 100)
    path = study.notebook.project / "plot.pdf"
    plot(path, [1, 2], 30)
    entry = add_entry(study, "observation", "Plotted", cite=[path])

    plot(path, [1, 2], 31)

    assert study.notebook.get(entry.id).needs_review
