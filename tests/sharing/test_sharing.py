import shutil
import subprocess
import sys
from contextlib import suppress

import pytest
from support.on_disk import commit, files_holding, git, journal_of, reopened, share, titles
from support.quiz import Quiz

import carnet as library
from carnet.base.errors import Conflict

KEY = "sk-test-0123456789abcdefABCDEF"
PATIENT = "Patient 4471,positive"


@pytest.fixture(autouse=True)
def repository(project):
    git(project, "init")


def tracked(project):
    return git(project, "ls-files", "--cached", "--others", "--exclude-standard", ".carnet").split()


def staged(project, text):
    git(project, "add", "--all")
    return text in git(project, "diff", "--cached", "--text")


def committed(project, text):
    return text in git(project, "log", "--all", "--patch", "--text")


def cite_data(study, project, *, ignored):
    (project / "data").mkdir(exist_ok=True)
    (project / "data" / "p.csv").write_text(f"{PATIENT}\n")
    if ignored:
        ignore_data(project)
    return study.add("observation", "Counted", cite=["data/p.csv"])


def ignore_data(project):
    (project / ".gitignore").write_text("data/\n")


def as_release_1_left_it(notebook, *, shared):
    folder = notebook.folder
    for path in (*folder.glob("studies/*/.git"), folder / "studies/.gitignore", folder / "local/studies-settled"):
        path.unlink(missing_ok=True)
    (folder.parent / ".git/info/exclude").write_text("")
    (folder / ".gitignore").write_text("!*\n/local/\n/cache/\n/studies/**/.*\n" if shared else "*\n")
    if not shared:
        shutil.copytree(folder / "local/.git", folder / "studies/.git")


@pytest.fixture
def shared(study, project):
    share(study.notebook)
    commit(project)
    return study


@pytest.fixture
def clone(project, tmp_path):
    """Made before the project has a notebook."""
    commit(project)
    git(tmp_path, "clone", str(project), "clone")
    return tmp_path / "clone"


def test_git_sees_nothing_until_the_review_is_approved_and_then_only_the_studies(carnet, study, project):
    waiting = carnet("share")
    assert (waiting.returncode, tracked(project)) == (1, [])
    assert "Release pressure" in waiting.stderr

    assert carnet.json("share", "--yes")["other"]["approval"]["via"] == "yes-flag"

    [attributes, journal] = tracked(project)
    assert attributes == f".carnet/studies/{study.id}/.gitattributes"
    assert journal.startswith(f".carnet/studies/{study.id}/journal/")


def test_the_projects_own_rules_neither_drop_nor_alter_what_is_shared(study, project, tmp_path):
    (project / ".gitignore").write_text("*.jsonl\n*.csv\n!/flips.csv\nfiles/\n")
    (project / ".gitattributes").write_text("* text=auto filter=shout\n")
    git(project, "config", "filter.shout.clean", "tr a-z A-Z")
    (project / "flips.csv").write_bytes(b"case,flipped\r\none,yes\r\n")
    study.add("observation", "It flipped", cite=["flips.csv"])

    share(study.notebook)
    commit(project)
    git(tmp_path, "clone", str(project), "clone")

    verdict = library.open(tmp_path / "clone").verify()
    assert (verdict.ok, verdict.records, verdict.files) == (True, 4, 1)


def test_a_likely_secret_stops_it_even_with_yes_and_is_named_by_its_record(carnet, study, project):
    (project / "settings.py").write_text(f"retries = 3\nkey = '{KEY}'\n")
    pasted = study.add("note", "A pasted key", body=KEY)
    study.add("method", "The settings", cite=["settings.py"])

    refused = carnet("share", "--yes")

    assert (refused.returncode, tracked(project)) == (1, [])
    assert f"{pasted.id[:8]}  an API key or token in this note" in refused.stderr
    assert KEY not in refused.stderr
    study.notebook.redact(pasted.id)
    assert carnet("share", "--yes").returncode == 0
    assert not [path for path in tracked(project) if KEY in (project / path).read_text()]


def test_going_on_despite_a_likely_secret_has_to_be_acknowledged(study, notebook):
    study.add("note", "A made-up key", body=KEY)

    review = library.share(notebook, despite_secrets=True)

    assert list(review.preview.acknowledgements) == ["secrets"]
    assert KEY not in review.model_dump_json()


def test_what_is_written_after_the_scan_voids_the_review(study, notebook, project):
    review = library.share(notebook)
    study.add("note", "Unscanned")

    with pytest.raises(library.CarnetError, match="void"):
        library.approve(notebook, review)
    assert tracked(project) == []


def test_it_names_the_rule_that_would_keep_git_from_seeing_the_notebook(carnet, study, project):
    (project / ".gitignore").write_text("data/\n.carnet/\n")

    assert ".gitignore:2:.carnet/" in carnet("share", "--yes").stderr


def test_an_agent_cannot_share(carnet, study, project):
    assert carnet("share", "--yes", env={"CARNET_AGENT": "claude"}).returncode == 1
    assert tracked(project) == []


def test_only_the_named_studies_are_shared_and_a_later_one_is_private(carnet, study, notebook, project):
    other = notebook.new_study("Unready")

    assert carnet.json("share", study.id[:8], "--yes")["studies"] == [study.id]
    later = notebook.new_study("Later")

    listed = {one["id"]: one["shared"] for one in carnet.json("studies")}
    assert listed == {study.id: True, other.id: False, later.id: False}
    assert {path.split("/")[2] for path in tracked(project)} == {study.id}


@pytest.mark.parametrize("old", ["neither", "the sharer", "the puller"])
def test_a_pull_shares_nothing_and_git_clean_takes_nothing(clone, study, project, old):
    private = library.open(clone).new_study("Unready")
    if old == "the puller":
        as_release_1_left_it(private.notebook, shared=False)
    if old == "the sharer":
        as_release_1_left_it(study.notebook, shared=True)
    else:
        share(study.notebook)
    commit(project)

    git(clone, "pull")
    assert not staged(clone, "Unready")
    git(clone, "clean", "-fd")
    library.open(clone)
    git(clone, "clean", "-xfd")

    notebook = library.open(clone)
    assert {one.title: one.shared for one in notebook.studies()} == {"Unready": False, "Release pressure": True}
    notebook.study(study.id).add("note", "From the clone")
    assert (staged(clone, "From the clone"), staged(clone, "Unready")) == (True, False)


def test_private_lines_stay_private_when_their_study_arrives_by_a_pull(clone, study, project, monkeypatch, tmp_path):
    share(study.notebook)
    commit(project)
    monkeypatch.setenv("CARNET_HOME", str(tmp_path / "other-home"))
    library.import_from(library.open(clone), study.notebook.folder / "studies")
    library.open(clone).study(study.id).add("note", "Unready")

    git(clone, "pull")
    library.open(clone).study(study.id).add("note", "Unready too")
    git(clone, "clean", "-xfd")

    assert titles(library.open(clone), kind="note") == ["Unready too", "Unready"]
    assert not staged(clone, "Unready")


def test_an_ignored_file_is_held_back_until_it_is_included_and_stays_in_the_backup(carnet, study, project):
    cite_data(study, project, ignored=True)

    result = carnet.json("share", "--yes")

    assert ([file["path"] for file in result["held_back"]], result["goes"]) == (["data/p.csv"], [])
    assert not staged(project, PATIENT)
    assert files_holding(PATIENT, study.notebook.folder / "studies")
    assert [file["path"] for file in carnet.json("share", "--include", "data", "--yes")["goes"]] == ["data/p.csv"]
    commit(project)
    assert committed(project, PATIENT)
    assert library.status(study.notebook).ok


def test_a_steps_local_copy_can_be_included_and_is_then_redacted_with_it(study, project):
    (project / "data").mkdir()
    (project / "data" / "p.csv").write_text(PATIENT)
    ignore_data(project)
    step = library.execute(study, [sys.executable, "-c", "open('data/p.csv').read()"])

    library.approve(study.notebook, library.share(study.notebook, include="data/p.csv"))
    assert staged(project, PATIENT)

    study.notebook.redact(step.id)
    assert files_holding(PATIENT, study.notebook.folder) == []


def test_what_is_imported_into_a_pulled_study_is_checked_before_it_is_committed(clone, shared, project):
    git(clone, "pull")
    (project / "flips.csv").write_text("Flipped twice")
    shared.add("note", "Counted", cite=["flips.csv"])
    shared.notebook.store.append([shared.compose("note", title="A key", body=KEY)])

    library.import_from(library.open(clone), shared.notebook.folder / "studies")

    assert staged(clone, "Flipped twice")
    with pytest.raises(AssertionError, match="likely secret"):
        commit(clone)


def test_including_what_no_record_names_is_refused(study):
    with pytest.raises(library.CarnetError, match=r"'dta/p\.csv' names no file"):
        library.share(study.notebook, include="dta/p.csv")


def test_what_git_has_no_copy_of_comes_back_after_git_clean(study, project):
    entry = cite_data(study, project, ignored=True)
    git(project, "add", ".gitignore")
    share(study.notebook)

    git(project, "clean", "-xfd")
    git(project, "add", "--all")

    notebook = library.open(project)
    assert notebook.get(entry.id).title == "Counted"
    assert notebook.verify().ok
    assert (staged(project, "Counted"), staged(project, PATIENT)) == (True, False)


def test_a_redaction_leaves_no_spare_of_what_it_removed(shared, project):
    entry = cite_data(shared, project, ignored=True)

    shared.notebook.redact(entry.id)

    assert files_holding(PATIENT, library.open(project).folder) == []
    assert files_holding("Counted", shared.notebook.folder) == []


def test_git_add_works_on_a_branch_from_before_sharing(study, project):
    commit(project)
    git(project, "switch", "--create", "sharing")
    share(study.notebook)
    commit(project)

    git(project, "switch", "main")
    git(project, "clean", "-xfd")
    assert not staged(project, ".carnet")
    library.open(project)
    git(project, "switch", "sharing")

    assert reopened(study).title == "Release pressure"


def test_a_copy_is_left_out_of_the_commit_if_its_file_was_ignored_since(shared, project, tmp_path):
    cite_data(shared, project, ignored=False)
    ignore_data(project)

    commit(project)

    assert (committed(project, "Counted"), committed(project, PATIENT)) == (True, False)
    git(tmp_path, "clone", str(project), "clone")
    assert library.open(tmp_path / "clone").verify().ok


def test_any_command_notices_that_a_file_was_ignored_since(shared, project):
    cite_data(shared, project, ignored=False)
    ignore_data(project)

    library.open(project)

    assert not staged(project, PATIENT)


def test_the_preview_warns_of_a_whole_copy_that_git_does_not_ignore(study, project):
    cite_data(study, project, ignored=True)
    for copy in ("clean.csv", "data/again.csv"):
        library.execute(study, ["cp", "data/p.csv", copy], inputs=["data/p.csv"], outputs=[copy])

    assert "Made from held-back data: clean.csv. " in library.share(study.notebook).preview.model_dump_json()


def test_a_comparison_cannot_be_included_without_its_runs(shared, project, model_server):
    cite_data(shared, project, ignored=True)
    (project / "data/cases.csv").write_text(f"question,expected\n{PATIENT}\n")
    made = library.comparisons.run(shared, "data/cases.csv", {"asked": "{question}"}, url=model_server.url)

    with pytest.raises(Conflict, match="they go as one"):
        library.share(shared.notebook, include=[f"records/{made.id}"], aggregates_only=True)


def test_what_was_staged_before_its_redaction_is_not_committed(shared, project):
    note = shared.add("note", "Call failed", body=PATIENT)
    git(project, "add", "--all")
    shared.notebook.redact(note.id)

    with pytest.raises(AssertionError, match="before its redaction"):
        git(project, "commit", "-m", "Work")
    commit(project)

    assert not committed(project, PATIENT)


def own_hook(project, path, text="exit 0"):
    (project / path).parent.mkdir(exist_ok=True, parents=True)
    (project / path).write_text(f"#!/bin/sh\n{text}\n")
    (project / path).chmod(0o755)


def test_beside_a_persons_own_hook_a_commit_is_stopped_and_the_remedy_works(study, project):
    own_hook(project, ".git/hooks/pre-commit")
    share(study.notebook)
    cite_data(study, project, ignored=False)
    ignore_data(project)

    with pytest.raises(AssertionError, match="held back since") as stopped:
        commit(project)
    subprocess.run(str(stopped.value).split("`")[1], shell=True, check=True, cwd=project)
    git(project, "commit", "-m", "Again")

    assert (committed(project, "Counted"), committed(project, PATIENT)) == (True, False)
    assert (project / ".git/hooks/pre-commit").read_text() == "#!/bin/sh\nexit 0\n"


@pytest.mark.parametrize("hooks", [".git/hooks", "team-hooks"])
def test_a_record_that_quotes_what_is_ignored_later_is_not_committed(study, project, model_server, hooks):
    own_hook(project, f"{hooks}/pre-commit")
    git(project, "config", "core.hooksPath", hooks)
    share(study.notebook)
    (project / "data").mkdir()
    (project / "data/cases.csv").write_text(f"question,expected\n{PATIENT}\n")
    library.comparisons.run(study, "data/cases.csv", {"asked": "{question}"}, url=model_server.url)
    ignore_data(project)

    with suppress(AssertionError):
        commit(project)

    assert not committed(project, "4471")


def test_where_no_hook_can_be_had_a_copy_waits_until_git_tracks_its_file(study, project):
    git(project, "config", "core.hooksPath", "team-hooks")
    share(study.notebook)
    cite_data(study, project, ignored=False)
    assert not [path for path in tracked(project) if "/files/" in path]

    git(project, "add", "data")
    share(study.notebook)

    assert [path for path in tracked(project) if "/files/" in path]
    assert not (project / "team-hooks").exists()


def test_a_hook_under_husky_that_runs_the_check_is_relied_on(study, project):
    git(project, "config", "core.hooksPath", ".husky/_")
    (project / ".husky/_").mkdir(parents=True)
    (project / ".husky/pre-commit").write_text("carnet share --check\n")
    share(study.notebook)

    cite_data(study, project, ignored=False)

    assert [path for path in tracked(project) if "/files/" in path]


def test_the_hook_stops_no_commit_once_carnet_is_gone(shared, project):
    hook = project / ".git" / "hooks" / "pre-commit"
    hook.write_text(hook.read_text().replace("exec ", "exec /gone"))
    shared.add("note", "Written before")

    commit(project)

    assert committed(project, "Written before")


def test_what_release_1_let_git_track_is_named_with_the_way_to_take_it_out(study, project):
    cite_data(study, project, ignored=True)
    as_release_1_left_it(study.notebook, shared=True)
    commit(project)

    [named] = library.status(library.open(project)).in_git
    assert "data/p.csv" in named
    subprocess.run(named.split("`")[1], shell=True, check=True, cwd=project)
    commit(project)

    assert library.status(library.open(project)).ok
    assert not [path for path in tracked(project) if "/files/" in path]


def test_what_release_1_shared_and_did_not_commit_is_held_back_too(study, project):
    cite_data(study, project, ignored=True)
    as_release_1_left_it(study.notebook, shared=True)

    library.open(project)

    assert (staged(project, "Counted"), staged(project, PATIENT)) == (True, False)


def test_a_shared_study_asks_before_it_takes_a_key_and_keeps_the_text(shared, project, client):
    refused = client.post(f"/api/studies/{shared.id}/entries", json={"kind": "note", "title": "A key", "body": KEY})

    assert (refused.status_code, refused.json()["code"]) == (409, "needs_acknowledgement")
    assert KEY not in refused.text
    assert not staged(project, KEY)
    assert client.get(f"/api/studies/{shared.id}/working-copies").json()[0]["fields"]["body"] == KEY
    [review] = library.reviews(shared.notebook)
    assert library.approve(shared.notebook, review).body == KEY
    commit(project)
    assert committed(project, KEY)
    assert library.status(shared.notebook).ok


@pytest.mark.parametrize("answer", [True, False])
def test_a_person_at_a_terminal_is_asked_there_and_the_note_is_saved_either_way(shared, project, answer):
    shared.notebook.ask = lambda question: answer

    entry = shared.add("note", "A key", body=KEY)

    assert reopened(shared).notebook.get(entry.id).body == KEY
    assert staged(project, KEY) == answer


def test_a_comparison_of_ignored_cases_stays_out_of_git_until_it_is_acknowledged(shared, project, model_server):
    quiz = Quiz(model_server, project)
    (project / ".gitignore").write_text("sums.csv\n")

    comparison = quiz.run(shared, {"asked": "What is {a} + {b}?"})
    commit(project)

    assert (comparison.state, committed(project, "7 + 100")) == ("completed", False)
    assert library.status(shared.notebook).kept_out_of_git
    review = library.share(shared.notebook)
    assert "sums.csv" in review.preview.acknowledgements["quotes"]
    library.approve(shared.notebook, review)
    commit(project)
    assert (committed(project, "7 + 100"), committed(project, "7,100,107")) == (True, False)


def test_a_commit_is_stopped_if_its_records_quote_what_was_ignored_since(shared, project, model_server):
    Quiz(model_server, project).run(shared, {"asked": "What is {a} + {b}?"})
    (project / ".gitignore").write_text("sums.csv\n")

    with pytest.raises(AssertionError, match=r"may repeat sums\.csv"):
        commit(project)

    assert b"7 + 100" in journal_of(shared).read_bytes()
    share(shared.notebook)
    commit(project)
