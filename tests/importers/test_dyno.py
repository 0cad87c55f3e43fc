import hashlib
import json
from collections import Counter

import pytest
from support.imports import DYNO_STUDY, by_origin, bytes_in, copied, edit_json, expected, records

import carnet
from carnet.core.files.opening import file_as_recorded
from carnet.core.working_copies import discard_working_copy, list_working_copies

EXPECTED = expected("dyno")
RUNS = {run["title"]: run for run in EXPECTED["runs"]}
PACKAGE = {
    "schemaVersion": 1,
    "title": "Leap years",
    "question": "Does it know them?",
    "hypothesis": "It forgets 2100",
    "method": "Ask twice.",
    "finding": "It forgot once.",
    "limitations": "One model.",
    "license": "CC0-1.0",
    "model": {"name": "heron", "runtime": "mlx"},
    "omissions": [],
    "entries": [
        {"id": "a", "kind": "prompt", "title": "Wording", "prompt": "Days in 2100?"},
        {"id": "b", "parent": "a", "kind": "note", "title": "Asked", "prompt": "Days in 2100?"},
        {
            "id": "c",
            "parent": "b",
            "kind": "result",
            "title": "Asked · stop",
            "prompt": "Days in 2100?",
            "answer": "366",
        },
        {"id": "d", "kind": "result", "title": "Cut", "prompt": "Why?", "answer": "Be", "finishReason": "length"},
        {"id": "e", "parent": "c", "kind": "note", "title": "Observation", "note": "Wrong."},
        {"id": "f", "kind": "error", "title": "Failed", "prompt": "Again?", "note": "No server."},
    ],
}


@pytest.fixture
def folder(tmp_path):
    return copied("dyno", tmp_path / "notebooks") / DYNO_STUDY


def entry_file(folder, id):
    return folder / "entries" / f"{id}.json"


def add_entry(folder, id, kind, **fields):
    entry = {"id": id, "created": 1788260000000.5, "kind": kind, "title": "Observation", "body": "Later."}
    entry_file(folder, id).write_text(json.dumps(entry | fields))


def test_the_sample_study_gives_its_expected_results(notebook, folder):
    before = bytes_in(folder)
    imported = carnet.import_from(notebook, folder)

    assert (imported.damaged, bytes_in(folder)) == ([], before)
    study, items = notebook.study(imported.studies[0].id), by_origin(notebook)
    about = EXPECTED["study"]
    assert (study.title, study.question, study.hypothesis.title) == (
        about["title"],
        about["question"],
        about["hypothesis"],
    )
    assert study.hypothesis.at.timestamp() * 1000 == pytest.approx(about["created"], abs=0.001, rel=0)

    origins = [data["id"] for r in records(notebook) for name, data in r.data.items() if name.startswith("imported")]
    origins.remove(about["id"])
    kinds = Counter(json.loads(entry_file(folder, id).read_text())["kind"] for id in origins)
    assert (len(origins), kinds) == (EXPECTED["entry_count"], EXPECTED["counts_by_kind"])

    items |= {run["completion_id"]: items[run["iteration_id"]] for run in RUNS.values() if run["completion_id"]}
    names = {"failed": "error", "interrupted": "no_result"}
    for run in RUNS.values():
        item, parent = items[run["iteration_id"]], run["parent_id"] and items[run["parent_id"]].id
        assert (item.title, names.get(item.state, item.state)) == (run["title"], run["state"])
        assert (item.answer, len(item.settings.turns)) == (run["answer"] or "", run["context_messages"])
        lineage = {"root": (None, None), "revision": (parent, None), "follow_up": (None, parent)}
        assert (item.revises, item.follows) == lineage[run["relation"]]
    states = Counter(
        names.get(run.state, run.state) for run in {r.id: r for r in items.values() if r.kind == "run"}.values()
    )
    assert states == EXPECTED["runs_by_state"] | {"draft": 1}
    assert sorted(id for id, item in items.items() if item.archived) == EXPECTED["hidden_entry_ids"]

    kinds = {"Alternative explanation": "alternative", "Conclusion": "interpretation"}
    for note in EXPECTED["notes"]:
        item = items[note["id"]]
        assert item.kind == kinds.get(note["note_type"], note["note_type"].lower())
        assert [link.id for link in item.links] == [items[id].id for id in [note["linked_to"]] if id]
    for attached in EXPECTED["attachments"]:
        item = items[attached["entry_id"]]
        kept = file_as_recorded(notebook, item.id, item.files[0].name).path
        assert hashlib.sha256(kept.read_bytes()).hexdigest() == attached["sha256"]
    table, voice = (items[attached["entry_id"]] for attached in EXPECTED["attachments"])
    assert (table.kind, table.title) == ("attachment", "flip-tally.csv")
    assert (voice.kind, voice.tags, voice.body) == ("next-step", ("voice",), "Repeat both conditions with ten seeds.")
    prompts = [copy.fields["prompt"] for copy in list_working_copies(study) if copy.form == "prompt"]
    assert prompts == [EXPECTED["latest_working_prompt"]] * EXPECTED["working_copies"]
    assert notebook.verify().ok


def test_an_imported_run_has_its_wire_and_can_be_followed_up(notebook, folder, model_server):
    study = notebook.study(carnet.import_from(notebook, folder).studies[0].id)
    run = by_origin(notebook)[RUNS["Baseline"]["iteration_id"]]
    wire = carnet.wire(notebook, run.id)
    assert json.loads(wire.request)["chat_template_kwargs"] == {"enable_thinking": False}
    assert wire.response["choices"][0]["message"]["content"] == run.answer
    assert (run.finish_reason, run.usage["total_tokens"]) == ("stop", 45)

    following = carnet.run(study, "Sure?", follow_up=run.id, url=model_server.url)
    assert [turn.content for turn in following.settings.turns] == [run.prompt, run.answer]


def test_a_grown_study_adds_only_what_is_new(notebook, folder):
    result = entry_file(folder, RUNS["Long explanation"]["completion_id"])
    held = result.rename(folder / "held")
    study = notebook.study(carnet.import_from(notebook, folder).studies[0].id)
    assert by_origin(notebook)[RUNS["Long explanation"]["iteration_id"]].state == "interrupted"
    for copy in list_working_copies(study):
        discard_working_copy(study, copy.id)
    assert carnet.import_from(notebook, folder).added == 0

    held.rename(result)
    add_entry(folder, "N1", "note")
    add_entry(folder, "R1", "restore", body=json.dumps(EXPECTED["hidden_entry_ids"]))

    assert carnet.import_from(notebook, folder).studies[0].added == {"observation": 1, "other": 2}
    items = by_origin(notebook)
    assert items[RUNS["Long explanation"]["iteration_id"]].state == "cancelled"
    assert not any(item.archived for item in items.values())
    assert list_working_copies(study) == []


def test_damaged_items_are_named_the_rest_comes_in_and_a_repair_joins_them(notebook, folder):
    asked = entry_file(folder, RUNS["Follow-up"]["iteration_id"])
    whole = asked.read_bytes()
    asked.write_bytes(whole[:50])
    (folder / EXPECTED["attachments"][1]["path"]).unlink()
    add_entry(folder, "T1", "note", created="yesterday")
    add_entry(folder, "T2", "archive", body="[")

    imported = carnet.import_from(notebook, folder)

    names = [asked.stem, EXPECTED["attachments"][1]["entry_id"], "T1", "T2"]
    assert sorted(damage.where for damage in imported.damaged) == sorted(f"entries/{name}.json" for name in names)
    assert (imported.studies[0].found["run"], imported.studies[0].found["next-step"]) == (9, 1)
    asked.write_bytes(whole)
    assert carnet.import_from(notebook, folder).added == 0


def test_audio_that_was_missing_is_asked_for_again_and_joins_its_note(notebook, folder, tmp_path):
    [audio] = folder.rglob("*.wav")
    away = audio.rename(tmp_path / "not-yet-synced")
    for _ in range(2):
        [damage] = carnet.import_from(notebook, folder).damaged
        assert audio.name in damage.cause
    away.rename(audio)

    assert [carnet.import_from(notebook, folder).added for _ in range(2)] == [1, 0]

    [late] = (item for item in notebook.entries() if item.title == "voice.wav")
    assert file_as_recorded(notebook, late.id, "voice.wav").path.read_bytes() == audio.read_bytes()
    assert [link.title for link in late.links] == ["Repeat both conditions with ten seeds."]


def test_a_study_whose_title_is_lost_still_gives_its_entries(notebook, folder):
    (folder / "study.json").unlink()
    imported = carnet.import_from(notebook, folder)
    assert [damage.where for damage in imported.damaged] == ["study.json"]
    assert imported.studies[0].found["run"] == 9


@pytest.mark.parametrize("named", ["../private.txt", "{outside}", "attachments/link.txt"])
def test_an_attachment_outside_the_study_is_not_read(notebook, folder, named):
    outside = folder.parent / "private.txt"
    outside.write_text("not for the notebook")
    (folder / "attachments" / "link.txt").symlink_to(outside)
    add_entry(folder, "A1", "attachment", attachment=named.format(outside=outside))

    [damage] = carnet.import_from(notebook, folder).damaged

    assert "leads outside" in damage.cause
    assert not any(b"not for the notebook" in held for held in bytes_in(notebook.folder / "studies").values())


def test_unknown_fields_and_kinds_are_kept_and_take_on_no_meaning(notebook, folder):
    edit_json(entry_file(folder, RUNS["Baseline"]["iteration_id"]), lambda entry: entry.update(state="starred"))
    add_entry(folder, "U1", "redaction", title="New in Dyno", colour="red", parent=RUNS["Baseline"]["iteration_id"])
    carnet.import_from(notebook, folder)
    items = by_origin(notebook)
    run, unknown = items[RUNS["Baseline"]["iteration_id"]], items["U1"]
    assert (run.state, run.redacted, run.other["imported"]["fields"]) == ("completed", None, {"state": "starred"})
    assert (unknown.kind, unknown.tags, unknown.other["imported"]["fields"]) == (
        "note",
        ("redaction",),
        {"colour": "red"},
    )


def test_a_redacted_attachment_does_not_come_back(notebook, folder):
    carnet.import_from(notebook, folder)
    attached = EXPECTED["attachments"][0]
    notebook.redact(by_origin(notebook)[attached["entry_id"]].id)
    assert carnet.import_from(notebook, folder).added == 0
    assert not list(notebook.folder.rglob(f"{attached['sha256']}*"))


def test_a_sharing_package_becomes_runs_and_notes_and_may_grow(notebook, tmp_path):
    file = tmp_path / "shared.json"
    file.write_text(json.dumps(PACKAGE))
    imported = carnet.import_from(notebook, file)

    items = {item.title: item for item in notebook.entries()}
    states = {title: item.state for title, item in items.items() if item.kind == "run"}
    assert states == {"Wording": "draft", "Asked": "completed", "Cut": "truncated", "Failed": "failed"}
    assert (items["Asked"].answer, items["Asked"].model, items["Asked"].revises) == (
        "366",
        "heron",
        items["Wording"].id,
    )
    assert (items["Wrong."].links[0].id, items["Failed"].error) == (items["Asked"].id, "No server.")
    assert (items["Ask twice."].kind, items["It forgot once."].kind) == ("method", "interpretation")
    assert notebook.record(imported.studies[0].id).data["imported"]["fields"]["license"] == "CC0-1.0"

    edit_json(
        file, lambda package: package["entries"].append({"id": "g", "kind": "note", "title": "Plan", "note": "More"})
    )
    assert carnet.import_from(notebook, file).studies[0].added == {"plan": 1}
