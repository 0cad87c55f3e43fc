import json

import numpy as np
import pytest
from support.cards import CARDS

import carnet as api
from carnet.base.errors import Conflict
from carnet.features.files import library


def test_a_file_is_taken_in_and_viewed_with_no_study(carnet, project):
    np.save(project / "resid.npy", np.arange(6, dtype="float32").reshape(2, 3))

    artifact = carnet.json("evidence add", "resid.npy")

    assert "**Shape**: 2 × 3" in carnet("evidence", "show", artifact["id"][:6]).stdout
    assert carnet.json("evidence list") == [artifact]
    assert carnet.json("studies") == []
    carnet.json("evidence discard", artifact["id"])
    assert not list((project / ".carnet/local/evidence").iterdir())
    assert (project / "resid.npy").exists()


def test_unsaved_files_are_listed_before_attachments_and_cards(study, project):
    (project / "a.txt").write_text("a")
    unsaved = library.take_in(study.notebook, "a.txt")
    attachment, card = api.attach(study, "a.txt"), api.save_card(study, CARDS["table"])
    api.archive(study.notebook, api.attach(study, "a.txt").id)

    assert [one.id for one in library.list_artifacts(study.notebook)] == [unsaved.id, card.id, attachment.id]


def test_a_snapshot_keeps_what_was_shown_after_the_file_is_discarded(study, project):
    np.savez(project / "run.npz", a=np.eye(2), b=np.arange(8).reshape(2, 2, 2))
    artifact = library.take_in(study.notebook, "run.npz")

    saved = library.save_to_study(study, artifact.id, part="b", plane=1)
    library.discard(study.notebook, artifact.id)

    snapshot = study.notebook.get(saved.id)
    assert snapshot.figure(1).values == [[4, 5], [6, 7]]
    assert snapshot.card.not_copied == []
    assert library.preview(study.notebook, saved.id).parts == ["a", "b"]
    assert study.notebook.verify().ok


def test_saving_names_each_outside_file_that_it_did_not_copy(carnet, study, project):
    (project / "resid.npy").write_bytes(b"never opened")
    analysis = {"arrays": [{"path": "resid.npy"}, "/data/my run/sae.pt"], "paper": "https://example.org/a.pdf"}
    (project / "analysis.json").write_text(json.dumps(analysis))
    artifact = carnet.json("evidence add", "analysis.json")

    result = carnet("evidence", "save", artifact["id"], "--study", study.id)

    assert "Not copied into the study: resid.npy, /data/my run/sae.pt." in result.stderr
    [snapshot] = study.entries(kind="card")
    assert [file.name for file in snapshot.files] == ["analysis.json"]
    assert "Not copied into the study: resid.npy" in snapshot.markdown()


def test_a_file_past_the_retained_size_is_named_and_not_copied(study, project, home):
    (home / "settings.toml").write_text("retain_mib = 0")
    np.save(project / "big.npy", np.eye(2))

    saved = library.save_to_study(study, library.take_in(study.notebook, "big.npy").id)

    assert (saved.files, saved.card.not_copied) == ((), ["big.npy"])
    assert saved.figure(1).values == [[1, 0], [0, 1]]


def test_an_attachment_that_was_changed_on_disk_is_not_previewed(study, project):
    (project / "a.txt").write_text("a")
    attachment = api.attach(study, "a.txt")
    study.notebook.store.checked_file(study.id, attachment.files[0]).write_text("b")

    with pytest.raises(Conflict, match="changed after it was written"):
        library.preview(study.notebook, attachment.id)
