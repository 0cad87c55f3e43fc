import hashlib
import json
import re
from base64 import b64encode
from collections import Counter

import pytest
from support.imports import (
    KADY_EXPORT,
    LOAM,
    SAND,
    append_rows,
    by_origin,
    bytes_in,
    copied,
    edit_json,
    expected,
    records,
)

import carnet
from carnet.core.files.opening import file_as_recorded
from carnet.features.importers.kady.shapes import digest

EXPECTED = expected("kady")
LATER = 1788344e6


@pytest.fixture
def sandbox(project):
    return copied("kady", project)


def margin_of(sandbox, session=LOAM):
    return sandbox / ".kady" / "notebook" / f"{session}.annotations.json"


def plan_events(sandbox):
    return sorted(sandbox.glob(".kady/notebook/plans/*/*.json"))


def about(entry, relation, **more):
    return [{"entryId": entry, "relation": relation, **more}]


def log_card(sandbox, call, card):
    message = {
        "role": "toolResult",
        "toolName": "scientific_result",
        "toolCallId": call,
        "details": {"scientificResult": card},
    }
    with (sandbox / ".pi" / "sessions" / f"2026-09-02T09-00-00_{SAND}.jsonl").open("a") as log:
        log.write(json.dumps({"type": "message", "timestamp": "2026-09-02T09:50:00.000Z", "message": message}) + "\n")


@pytest.mark.parametrize("sources", [["."], [KADY_EXPORT], [KADY_EXPORT, "."]], ids=["folder", "export", "both"])
def test_the_sample_project_gives_its_expected_results(notebook, sandbox, sources):
    before = bytes_in(sandbox)
    assert [carnet.import_from(notebook, source).damaged for source in sources] == [[]] * len(sources)

    assert (bytes_in(sandbox), len(notebook.studies())) == (before, 1)
    items = by_origin(notebook)
    entries = {key: item for key, item in items.items() if item.by.role != "person" and item.kind != "card"}
    assert len(entries) == EXPECTED["entry_count"]
    assert Counter(item.kind for item in entries.values()) == EXPECTED["counts_by_kind"]
    assert Counter(item.by.name for item in entries.values()) == EXPECTED["counts_by_role"]
    assert Counter(item.chat for item in entries.values()) == EXPECTED["entries_per_chat"]
    assert (
        sorted(id for chat, id in entries if chat == LOAM and (SAND, id) in entries)
        == EXPECTED["ids_used_in_both_chats"]
    )
    yours = Counter(record.kind for record in records(notebook) if record.by.role == "person")
    plans = EXPECTED["plan_events_by_kind"]
    assert yours == EXPECTED["annotations_by_kind"] | {
        "analysis-plan": plans["freeze"],
        "deviation": plans["deviation"],
    }
    assert len(notebook.entries(kind="card")) == EXPECTED["result_cards"] * ("." in sources)

    for claim in EXPECTED["hypotheses"]:
        item = entries[claim["session_id"], claim["id"]]
        assert (item.title, item.status) == (claim["title"], claim["status"].replace("refuted", "challenged"))
        assert item.superseded_by == (claim["superseded_by"] and entries[item.chat, claim["superseded_by"]].id)
        assert (item.needs_review, item.counts.model_dump(exclude_defaults=True)) == (
            claim["needs_review"],
            claim["active_links"],
        )
    corrections = {
        (old["session_id"], old["id"]): entries[old["session_id"], old["by"]].id for old in EXPECTED["superseded"]
    }
    assert {key: item.superseded_by for key, item in entries.items() if item.superseded_by} == corrections
    links = [link for item in entries.values() for link in item.links if link.rel != "result"]
    assert sum(link.kind is None for link in links) == EXPECTED["unresolved_links"]
    cited = {(*key, each.path, each.freshness) for key, item in entries.items() for each in item.citations}
    assert cited == {(each["session_id"], each["id"], each["path"], each["status"]) for each in EXPECTED["artifacts"]}
    assert notebook.verify().ok


def test_an_entry_keeps_its_time_fields_card_cited_bytes_and_annotations(notebook, sandbox):
    carnet.import_from(notebook, ".")
    items = by_origin(notebook)
    finding, method = items[LOAM, "call_6"], items[LOAM, "call_2"]
    assert finding.at.isoformat() == "2026-09-02T09:16:37.819000+00:00"
    assert (finding.limitations, finding.applies_to) == ("Three pots per arm", "Loam, one greenhouse")
    assert finding.links[0].rationale == "Every treated pot exceeds every control"
    assert [comment.body for comment in finding.comments] == ["Photograph the cracked pot."]
    assert (method.code, method.language, method.execution.status) == ("python scripts/means.py", "bash", "completed")
    assert (items[LOAM, "call_1"].pinned, items[SAND, "call_1"].pinned) == (True, False)
    result = carnet.view_result(notebook, items[LOAM, "call_5"].id, entry=finding.id)
    assert (result.status, result.result.card.rows) == ("pinned", [["control", 21.4], ["biochar", 25.2]])
    kept = file_as_recorded(notebook, finding.id, "results/means.csv").path
    assert kept.read_bytes() == (sandbox / "results" / "means.csv").read_bytes()
    assert not items[SAND, "call_2"].citations[0].retained


def test_a_plan_is_marked_imported_and_takes_further_deviations(notebook, sandbox):
    carnet.import_from(notebook, ".")
    claim = by_origin(notebook)[LOAM, "call_1"]
    frozen, deviation = carnet.plan_history(notebook, claim.id).events
    assert (frozen.approval["via"], frozen.plan.outcomes) == ("imported", "Water content (%) at 48 h")
    assert [(each.path, each.freshness) for each in frozen.citations] == [("user_data/pots.csv", "unchanged")]
    assert (deviation.field, deviation.actual, deviation.timing) == ("eligibility", "Pot 7 excluded", "after-results")
    carnet.deviate(notebook, frozen.id, "qc", actual="Weekly", reason="Holidays", timing="unknown")
    assert len(carnet.plan_history(notebook, claim.id).events) == 3


def test_a_broken_chain_stops_a_history_and_says_so_until_it_is_whole(notebook, sandbox):
    second = plan_events(sandbox)[1]
    whole = second.read_bytes()
    edit_json(second, lambda event: event.update(timing="before-results"))

    [damage] = carnet.import_from(notebook, ".").damaged

    assert "Event 2" in damage.cause
    assert "digest does not hold" in by_origin(notebook)[LOAM, "call_1"].comments[0].body
    assert notebook.entries(kind="deviation") == []
    second.write_bytes(whole)
    assert carnet.import_from(notebook, ".").studies[0].added == {"deviation": 1, "other": 1}
    assert by_origin(notebook)[LOAM, "call_1"].comments == []


def test_a_history_with_a_gap_gives_nothing_after_it(notebook, sandbox):
    plan_events(sandbox)[0].unlink()
    imported = carnet.import_from(notebook, ".")
    assert "Event 1" in imported.damaged[0].cause
    assert not imported.studies[0].found.keys() & {"analysis-plan", "deviation"}


def test_digests_are_taken_as_javascript_writes_json():
    value = {"resultSnapshots": [1.0, 1e-7, 0.00001, 1e21, 2.5], "results": "é"}
    written = '{"results":"é","resultSnapshots":[1,1e-7,0.00001,1e+21,2.5]}'
    assert digest(value) == hashlib.sha256(written.encode()).hexdigest()


def test_the_folder_then_its_export_adds_nothing(notebook, sandbox):
    carnet.import_from(notebook, ".")
    assert carnet.import_from(notebook, KADY_EXPORT).added == 0


def test_one_chats_export_is_joined_by_the_rest_of_its_project(notebook, sandbox, tmp_path):
    rows = (sandbox / ".kady" / "notebook" / f"{SAND}.jsonl").read_text().splitlines()
    export = {"sessionId": SAND, "projectName": "Pots", "entries": list(map(json.loads, rows)), "annotations": []}
    (tmp_path / "chat.json").write_text(json.dumps(export))
    assert "not in the source: 1" in carnet.import_from(notebook, tmp_path / "chat.json").notes[0]

    carnet.import_from(notebook, ".")

    assert [study.title for study in notebook.studies()] == ["Pots"]
    assert by_origin(notebook)[LOAM, "call_1"].status == "mixed"


def test_changed_annotations_follow_and_an_older_export_takes_nothing_back(notebook, sandbox):
    carnet.import_from(notebook, ".")

    def change(margin):
        _, comment, _ = margin["annotations"]
        pin = {"id": "new", "kind": "pin", "entryId": "call_7", "createdAt": LATER}
        margin["annotations"] = [comment | {"body": "Photographed."}, pin]

    edit_json(margin_of(sandbox), change)
    assert carnet.import_from(notebook, ".").studies[0].added == {"archive": 1, "comment": 1, "pin": 1, "other": 1}
    assert [carnet.import_from(notebook, source).added for source in (".", KADY_EXPORT)] == [0, 0]

    items = by_origin(notebook)
    assert [key for key, item in items.items() if item.pinned] == [(LOAM, "call_7")]
    assert [comment.body for comment in items[LOAM, "call_6"].comments] == ["Photographed."]
    assert [item.title for item in items.values() if item.archived] == ["Greenhouse"]


def test_a_time_in_seconds_is_the_same_moment(notebook, sandbox):
    append_rows(sandbox, LOAM, {"id": "milliseconds", "timestamp": LATER}, {"id": "seconds", "timestamp": LATER / 1000})
    carnet.import_from(notebook, ".")

    items = by_origin(notebook)
    assert items[LOAM, "seconds"].at == items[LOAM, "milliseconds"].at


def test_an_older_export_that_comes_second_does_not_replace_a_newer_comment(notebook, sandbox):
    append_rows(sandbox, LOAM, {"id": "later", "timestamp": LATER})
    edit_json(margin_of(sandbox), lambda margin: margin["annotations"][1].update(body="Photographed."))
    carnet.import_from(notebook, ".")
    assert carnet.import_from(notebook, KADY_EXPORT).added == 0


def test_damaged_annotations_withdraw_none_and_ones_own_marks_stay(notebook, sandbox):
    carnet.import_from(notebook, ".")
    own = carnet.pin(notebook.acting_as(chat=SAND), by_origin(notebook)[SAND, "call_4"].id)
    margin_of(sandbox).write_text('{"version": 1, "annot')
    imported = carnet.import_from(notebook, ".")
    assert (imported.added, len(imported.damaged), notebook.get(own.id).pinned) == (0, 1, True)


def test_corrections_and_proposals_count_only_where_they_do_in_kady(notebook, project):
    append_rows(
        project,
        "chat",
        {"id": "h", "type": "hypothesis", "timestamp": 1, "evidence": about("h", "challenges")},
        {"id": "too-early", "timestamp": 2, "supersedes": "for"},
        {"id": "for", "timestamp": 3, "evidence": [*about("h", "supports"), *about("h", "proves"), "h"]},
        {"id": "idea", "timestamp": 4, "supersedes": "for", "proposalOnly": True, "evidence": about("h", "challenges")},
        {"id": "elsewhere", "timestamp": 5, "evidence": about("h", "challenges", sessionId="other")},
    )
    carnet.import_from(notebook, ".")
    items = by_origin(notebook)
    assert (items["chat", "h"].status, items["chat", "h"].counts.context) == ("supported", 1)
    assert items["chat", "too-early"].other["imported"]["fields"] == {"supersedes": "for"}
    assert len(items["chat", "for"].other["imported"]["fields"]["evidence"]) == 3


@pytest.mark.parametrize("imported_between", [False, True])
def test_of_two_rows_with_one_id_the_later_counts(notebook, sandbox, imported_between):
    if imported_between:
        carnet.import_from(notebook, ".")
    append_rows(sandbox, LOAM, {"id": "call_10", "evidence": about("call_9", "supports")})
    carnet.import_from(notebook, ".")
    assert by_origin(notebook)[LOAM, "call_9"].status == "supported"
    assert carnet.import_from(notebook, ".").added == 0
    assert notebook.search("sprouted")


def test_two_projects_with_like_named_chats_stay_apart(notebook, tmp_path):
    for number, name in enumerate(["oats", "rye"]):
        append_rows(tmp_path / "projects" / name / "sandbox", "chat-1", {"id": "call_1", "timestamp": number})
    imported = carnet.import_from(notebook, tmp_path / "projects")
    assert [(study.title, study.added) for study in imported.studies] == [("oats", {"note": 1}), ("rye", {"note": 1})]


def test_damaged_lines_are_named_and_odd_fields_are_kept(notebook, sandbox):
    odd = {"type": "musing", "confidence": 0.9, "mood": "calm"}
    append_rows(sandbox, SAND, {"id": "odd", "body": "Cut \ud83d", **odd}, {"id": "timeless", "timestamp": "now"})
    with (sandbox / ".kady" / "notebook" / f"{SAND}.jsonl").open("ab") as chat:
        chat.write(b'\n[]\n\xff\n{"id": "torn", "timesta')

    imported = carnet.import_from(notebook, ".")

    assert [damage.where.rpartition(", ")[2] for damage in imported.damaged] == [
        "line 8",
        "line 10",
        "line 11",
        "line 12",
    ]
    item = by_origin(notebook)[SAND, "odd"]
    assert (item.kind, item.body, item.other["imported"]["fields"]) == ("note", "Cut ?", odd)


def test_only_a_digest_of_its_own_time_inside_the_sandbox_is_checked_or_copied(notebook, project):
    sandbox = project / "sandbox"
    sandbox.mkdir()
    for file in (project / "private.txt", sandbox / "late.txt", sandbox / ".env"):
        file.write_text("not for the notebook")
    (sandbox / "link.txt").symlink_to(project / "private.txt")
    paths = ["../private.txt", str(project / "private.txt"), "late.txt", "link.txt", ".env"]
    sha256 = hashlib.sha256(b"not for the notebook").hexdigest()
    taken = [{"path": path, "sha256": sha256, "timing": "harvest" if "late" in path else "entry"} for path in paths]
    append_rows(sandbox, SAND, {"id": "cites", "artifacts": paths, "artifactSnapshots": taken})

    carnet.import_from(notebook, "sandbox")

    citations = by_origin(notebook)[SAND, "cites"].citations
    assert [each.freshness for each in citations[:3]] == ["unverified"] * 3
    assert citations[2].path == "sandbox/late.txt"
    assert not list(notebook.folder.rglob(f"{sha256}*"))


def test_a_project_elsewhere_brings_the_bytes_that_it_cited(notebook, tmp_path):
    imported = carnet.import_from(notebook, copied("kady", tmp_path / "elsewhere"))
    [cited] = by_origin(notebook)[LOAM, "call_6"].citations
    assert (cited.path, cited.freshness, cited.retained) == ("results/means.csv", "missing", True)
    assert "outside this project" in imported.notes[0]


def test_a_card_that_differs_from_its_pin_is_withheld_and_a_newer_kind_is_still_shown(notebook, sandbox):
    (sandbox / "plot.svg").write_text("<svg/>")
    plot = {"schemaVersion": 1, "kind": "plot", "title": "Drainage", "images": [{"path": "plot.svg", "alt": "Lines"}]}
    log_card(sandbox, "plot", plot | {"theme": "dark"})
    log_card(sandbox, "globe", {"schemaVersion": 2, "kind": "globe", "title": "Sites"})
    pin = {"toolCallId": "plot", "sessionId": SAND, "sha256": digest(plot)}
    append_rows(sandbox, SAND, {"id": "cites", "results": [{"toolCallId": "plot"}], "resultSnapshots": [pin]})

    [damage] = carnet.import_from(notebook, ".").damaged

    items = by_origin(notebook)
    card = items[SAND, "plot"]
    assert carnet.view_result(notebook, card.id, entry=items[SAND, "cites"].id).status == "changed"
    assert (card.card.kind, card.at.minute, card.citations[0].freshness) == ("plot", 50, "unverified")
    assert card.other["imported"]["fields"]["card"]["theme"] == "dark"
    assert file_as_recorded(notebook, card.id, "plot.svg").path.read_text() == "<svg/>"
    assert ("shown as its JSON" in damage.cause, items[SAND, "globe"].card.kind) == (True, "snapshot")


def test_a_plots_pictures_are_in_the_exports(notebook, sandbox, tmp_path):
    (sandbox / "plot.svg").write_text("<svg/>")
    log_card(sandbox, "plot", {"kind": "plot", "title": "Drainage", "images": [{"path": "plot.svg", "alt": "Lines"}]})
    carnet.import_from(notebook, ".")
    (sandbox / "plot.svg").unlink()

    page = carnet.export(notebook, tmp_path / "all.html").path.read_text()
    folder = carnet.export(notebook, tmp_path / "all").path

    assert f'base64,{b64encode(b"<svg/>").decode()}" alt="Lines"' in page
    [address] = re.findall(r"!\[Lines\]\((.+?)\)", (folder / "record.md").read_text())
    assert (folder / address).read_text() == "<svg/>"
