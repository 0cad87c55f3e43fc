import pytest
from support.model_server import Script, content
from support.on_disk import journal_of

import carnet as library
from carnet.base import extras


@pytest.fixture(autouse=True)
def light_extras(monkeypatch):
    """The real ones take many seconds to import."""
    monkeypatch.setattr(extras, "MODULES", {"analyze": ("json",), "voice": ("not_installed",)})


def findings(notebook, **options):
    return {found.name: found for found in library.doctor(notebook, **options).findings}


def test_a_new_installation_is_well_and_is_told_how_to_add_what_is_absent(notebook, project):
    checkup = library.doctor(notebook)

    found = {finding.name: finding for finding in checkup.findings}
    assert checkup.ok
    assert [found[name].state for name in ("disk", "notebook", "analyze extra")] == ["ok", "absent", "ok"]
    assert "[analyze,voice]" in found["voice extra"].next_step
    assert list(project.iterdir()) == []


def test_an_endpoint_gets_a_prompt_and_a_follow_up_that_stay_out_of_the_notebook(study, notebook, model_server):
    found = findings(notebook, url=model_server.url)

    assert [found[name].state for name in ("prompt", "follow-up", "reopening")] == ["ok"] * 3
    assert [len(sent.json()["messages"]) for sent in model_server.completions] == [1, 3]
    assert (len(notebook.studies()), study.entries(kind="run")) == (1, [])


def test_an_answer_that_breaks_off_fails_the_check(notebook, model_server):
    model_server.respond = lambda sent: Script([content("Fo")])

    found = findings(notebook, url=model_server.url)

    assert (found["prompt"].state, "follow-up" in found) == ("failed", False)
    assert "incomplete" in found["prompt"].detail


def test_an_extra_that_does_not_import_fails_the_check(notebook, tmp_path, monkeypatch):
    (tmp_path / "not_installed.py").write_text("import os; os.abort()")
    monkeypatch.syspath_prepend(tmp_path)
    monkeypatch.setenv("PYTHONPATH", str(tmp_path))

    assert findings(notebook)["voice extra"].state == "failed"


def test_the_command_names_what_failed(carnet, study, home, tmp_path):
    journal = journal_of(study)
    journal.write_bytes(journal.read_bytes().replace(b"Pushback", b"Flattery"))
    for modules in ("torch", "transformers", "sklearn", "distributed", "modal", "faster_whisper"):
        (tmp_path / f"{modules}.py").touch()

    result = carnet("doctor", env={"PYTHONPATH": str(tmp_path)})

    assert result.returncode == 1
    assert "These checks failed: notebook." in result.stderr
    assert "`carnet verify` lists them" in result.stdout
