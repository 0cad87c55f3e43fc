import numpy as np
from playwright.sync_api import expect
from support.browser import serious_violations
from support.cards import PICTURE

from carnet.views import vega


def open_file(page, served, path):
    page.goto(served.url("/evidence"))
    with page.expect_file_chooser() as chooser:
        page.get_by_role("button", name="Open a file").click()
    chooser.value.set_files(path)
    expect(page.get_by_role("heading", name=path.name, level=1)).to_be_visible()


def test_a_file_is_viewed_and_discarded_with_no_study(served, notebook, page, tmp_path):
    (tmp_path / "cases.csv").write_text("prompt;expected\n<b>Ship?</b>;no\n")
    page.goto(served.url("/evidence"))
    expect(page.get_by_text("Drop a file here")).to_be_visible()
    assert serious_violations(page) == []

    open_file(page, served, tmp_path / "cases.csv")

    expect(page.get_by_role("cell", name="<b>Ship?</b>")).to_be_visible()
    assert notebook.studies() == []
    page.goto(served.url("/evidence"))
    assert serious_violations(page) == []
    page.on("dialog", lambda question: question.accept())
    page.get_by_role("button", name="Discard cases.csv").click()
    expect(page.get_by_text("Drop a file here")).to_be_visible()


def test_the_plane_that_is_shown_is_what_is_saved_to_the_chosen_study(served, study, page, tmp_path):
    study.notebook.new_study("A newer study")
    np.savez(tmp_path / "run.npz", norms=np.eye(2), attention=np.arange(8).reshape(2, 2, 2))
    open_file(page, served, tmp_path / "run.npz")

    page.get_by_label("Part").select_option("attention")
    page.get_by_role("button", name="Show").click()
    page.get_by_label("Plane").fill("1")
    page.get_by_role("button", name="Show").click()
    expect(page.get_by_text("[1, :, :]")).to_be_visible()
    expect(page.get_by_alt_text("Heatmap of attention")).not_to_have_js_property("naturalWidth", 0)
    assert serious_violations(page) == []
    page.get_by_role("button", name="Save to study").click()
    page.get_by_role("combobox", name="Study").select_option(label=study.title)
    page.get_by_role("button", name="Save snapshot").click()

    page.wait_for_url("**/results/*")
    expect(page.get_by_alt_text("Heatmap of attention")).not_to_have_js_property("naturalWidth", 0)
    [snapshot] = study.entries(kind="card")
    assert snapshot.figure(1).values == [[4, 5], [6, 7]]


def test_outside_files_are_named_before_and_after_saving(served, study, page, tmp_path):
    (tmp_path / "analysis.json").write_text('{"activations": "/data/resid.npy"}')
    open_file(page, served, tmp_path / "analysis.json")

    page.get_by_role("button", name="Save to study").click()
    expect(page.get_by_text("will not be copied: /data/resid.npy")).to_be_visible()
    page.get_by_role("button", name="Save snapshot").click()

    expect(page.get_by_text("Not copied into the study: /data/resid.npy")).to_be_visible()


def test_an_image_and_a_pdf_are_shown_in_place(served, page, tmp_path):
    (tmp_path / "plot.svg").write_text(PICTURE)
    (tmp_path / "paper.pdf").write_bytes(vega.to_pdf({"data": {"values": [{}]}, "mark": "point"}))

    open_file(page, served, tmp_path / "plot.svg")
    expect(page.get_by_alt_text("plot.svg")).to_have_js_property("naturalWidth", 80)
    open_file(page, served, tmp_path / "paper.pdf")

    framed = served.api.get(page.get_by_title("paper.pdf").get_attribute("src"))
    assert framed.content == (tmp_path / "paper.pdf").read_bytes()
    assert framed.headers["content-type"] == "application/pdf"
    assert "content-disposition" not in framed.headers
