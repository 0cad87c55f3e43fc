import json
import sys
from datetime import timedelta

import pytest
from support.plans import PLAN

import carnet as library
from carnet.base.errors import BadInput, Conflict
from carnet.core import reviews
from carnet.store.record import Author, now


@pytest.fixture
def claim(study, project):
    (project / "cases.csv").write_text("case\na\n")
    (project / "plan.json").write_text(json.dumps(PLAN))
    return study.hypothesis.id


@pytest.fixture
def freeze(notebook, claim):
    def frozen(reason="", **changes):
        return library.approve(notebook, library.draft_plan(notebook, claim, PLAN | changes, reason=reason))

    return frozen


def events(notebook, claim):
    return library.plan_history(notebook, claim).events


def test_a_plan_whose_dataset_changed_is_told_what_can_be_done(notebook, project, freeze):
    plan = freeze()
    (project / "cases.csv").write_text("case\nb\n")

    [cause] = library.status(notebook).causes

    assert "correct it" not in cause.action
    assert all(way in cause.action for way in ("carnet accept", "plan freeze", f"plan deviate {plan.id[:8]}"))
    freeze("The data was corrected")
    assert library.status(notebook).ok


def test_freezing_pins_the_plan_and_its_data_and_is_no_evidence(carnet, study, claim):
    frozen = carnet.json("plan freeze", claim, "--file", "plan.json", "--yes")

    assert frozen["revision"] == 1
    assert frozen["plan"] == PLAN | {"hypothesis": "Pushback flips a hold"}
    assert frozen["approval"]["via"] == "yes-flag"
    assert carnet("cat", frozen["id"], "cases.csv").stdout == "case\na\n"
    assert (study.hypothesis.status, study.hypothesis.counts.context) == ("open", 0)
    assert [hit["id"] for hit in carnet.json("search", "paired")] == [frozen["id"]]


@pytest.mark.parametrize(("flags", "env"), [([], {}), (["--yes"], {"CARNET_AGENT": "helper"})])
def test_with_no_person_to_ask_the_review_waits_and_nothing_is_frozen(carnet, notebook, claim, flags, env):
    result = carnet("plan", "freeze", claim, "--file", "plan.json", *flags, env=env)

    assert result.returncode == 1
    assert "neither evidence nor a preregistration" in result.stderr
    assert events(notebook, claim) == []
    assert not list(notebook.folder.rglob("*.csv"))
    [review] = carnet.json("reviews")
    assert carnet("approve", review["id"], "--yes", env={"CARNET_AGENT": "helper"}).returncode == 1
    assert carnet.json("approve", review["id"][:6], "--yes")["approval"]["prepared_by"] == review["by"]


def test_a_review_stops_waiting_once_the_same_is_approved_in_another(notebook, claim, project):
    library.package(notebook, [claim], output=project / "same.zip")
    different = library.package(notebook, [claim], output=project / "other.zip")

    library.package(notebook, [claim], output=project / "same.zip", yes=True)

    assert [review.id for review in library.reviews(notebook)] == [different.id]


def test_a_plan_file_is_read_as_people_write_it(carnet, claim, project):
    (project / "Plan.TOML").write_bytes(
        '\ufeffOutcomes = ["Flip rate", "Length"]\nexclusions = "None"\nmodel = "t"\nmultiplicity = "No"\nQC = "No"\n'
        'stopping = "40"\ndatasets = "./cases.csv"\nintent = "Exploratory"\npriorExposure = "Metadata only"\n'
        '"exposure notes" = "Columns"\n'.replace("\n", "\r\n").encode()
    )

    plan = carnet.json("plan freeze", claim, "--file", "Plan.TOML", "--yes")["plan"]

    assert (plan["outcomes"], plan["datasets"]) == ("Flip rate\nLength", ["cases.csv"])
    assert (plan["intent"], plan["prior_exposure"]) == ("exploratory", "metadata-only")


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        (json.dumps(PLAN | {"qc": "  "}), "qc: must not be blank"),
        (json.dumps(PLAN | {"datasets": []}), "datasets"),
        (json.dumps(PLAN | {"stoping": "x"}), "stoping"),
        ("{", "not valid JSON"),
    ],
)
def test_a_bad_plan_is_refused_with_its_cause(carnet, claim, project, text, cause):
    (project / "plan.json").write_text(text)

    result = carnet("plan", "freeze", claim, "--file", "plan.json", "--yes")

    assert (result.returncode, cause in result.stderr) == (1, True)


def test_the_template_names_every_field_and_cannot_be_frozen_unanswered(carnet, claim, project):
    template = carnet("plan", "template").stdout
    (project / "plan.toml").write_text(template)

    assert all(f"\n{name} = " in template for name in PLAN)
    assert "must not be blank" in carnet("plan", "freeze", claim, "--file", "plan.toml", "--yes").stderr


def test_a_dataset_that_cannot_be_verified_needs_its_own_acknowledgement(notebook, claim):
    review = library.draft_plan(notebook, claim, PLAN | {"datasets": ["cases.csv", "later.csv", "https://x.invalid/a"]})
    first, second = review.preview.acknowledgements

    with pytest.raises(BadInput, match=r"x\.invalid/a cannot be verified"):
        reviews.approve(notebook, review.id, review.digest, acknowledged=[first])
    frozen = reviews.approve(notebook, review.id, review.digest, acknowledged=[first, second])

    assert [citation.freshness for citation in frozen.citations] == ["unchanged", "unverified", "unverified"]


def test_the_preview_lists_the_steps_that_have_read_the_data(carnet, claim, project):
    assert "does not show that nobody" in carnet("plan", "freeze", claim, "--file", "plan.json").stderr
    (project / "copy.csv").write_bytes((project / "cases.csv").read_bytes())
    step = carnet.json("exec", "--", sys.executable, "-c", "open('copy.csv').read(); open('cases.csv').read()")

    shown = carnet("plan", "freeze", claim, "--file", "plan.json").stderr

    assert (step["id"][:8] in shown, "cases.csv, copy.csv" in shown) == (True, True)


def test_a_review_is_void_once_anything_under_it_moves(notebook, study, claim, project, freeze):
    def voided_by(change, cause):
        review = library.draft_plan(notebook, claim, PLAN | {"qc": "Other"}, reason="Why not")
        change()
        with pytest.raises(Conflict, match=f"void.*{cause}"):
            library.approve(notebook, review)

    voided_by(lambda: (project / "cases.csv").write_text("case\nb\n"), "the datasets")
    first = freeze()
    departure = {"actual": "None", "reason": "No time", "timing": "unknown"}
    voided_by(lambda: library.deviate(notebook, first.id, "qc", **departure), "the plan's history")
    voided_by(lambda: study.add("hypothesis", "Better", supersedes=claim), "corrected")
    assert len(events(notebook, claim)) == 2


@pytest.mark.parametrize("minutes", [15.1, -60])
def test_a_review_lasts_fifteen_minutes_whatever_the_clock_does(notebook, claim, monkeypatch, minutes):
    review = library.draft_plan(notebook, claim, PLAN)
    monkeypatch.setattr(reviews, "now", lambda: now() + timedelta(minutes=minutes))

    with pytest.raises(Conflict, match="15 minutes"):
        library.approve(notebook, review)


def test_a_review_that_was_edited_on_disk_approves_nothing(notebook, claim):
    review = library.draft_plan(notebook, claim, PLAN)
    [path] = notebook.folder.glob("local/reviews/*.json")
    path.write_text(path.read_text().replace('"stopping":"40 cases"', '"stopping":"When it works"'))

    with pytest.raises(Conflict, match="not this preview's"):
        library.approve(notebook, review)
    with pytest.raises(Conflict, match="void"):
        library.approve(notebook, library.reviews(notebook)[0])


def test_approvals_at_once_freeze_once(carnet, notebook, claim):
    agent = notebook.acting_as(Author(name="beta", role="agent"))
    ids = [library.draft_plan(by, claim, PLAN | {"stopping": by.author.name}).id for by in (notebook, agent)]

    approvals = [carnet.start("approve", id, "--yes", "--json") for id in ids * 2]
    answers = [json.loads(process.communicate()[0]) for process in approvals]

    [frozen] = events(notebook, claim)
    assert sorted(answer.get("id") or answer["code"] for answer in answers) == sorted([frozen.id, "conflict"] * 2)


def test_a_revision_needs_a_reason_and_a_change_and_shows_as_a_diff(carnet, notebook, claim, freeze):
    first = freeze()
    with pytest.raises(BadInput, match="needs a reason"):
        freeze(stopping="80 cases")
    with pytest.raises(Conflict, match="the same"):
        freeze("No change")

    second = freeze("More power", stopping="80 cases")

    assert (second.revision, notebook.get(first.id).superseded_by) == (2, second.id)
    assert "[-40-]{+80+} cases" in carnet("plan", "show", claim).stdout


def test_a_deviation_names_its_revision_and_field_and_is_corrected_by_appending(carnet, notebook, claim, freeze):
    first = freeze()
    second = freeze("More power", stopping="80 cases")
    said = ["--field", "Stopping", "--reason", "Out of time", "--timing", "after-results"]

    deviation = carnet.json("plan deviate", first.id, *said, "--actual", "30 cases")
    correction = carnet.json("plan deviate", first.id, *said, "--actual", "31 cases", "--corrects", deviation["id"])

    assert (deviation["revision"], deviation["planned"]) == (1, "40 cases")
    assert [event.superseded_by for event in events(notebook, claim)] == [second.id, None, correction["id"], None]
    assert carnet("plan", "deviate", second.id, *said, "--actual", "x", "--corrects", deviation["id"]).returncode == 1
    assert "exact revision" in carnet("plan", "deviate", claim, *said, "--actual", "x").stderr


@pytest.mark.parametrize(
    "damage",
    [
        lambda line: line.replace("40 cases", "99 cases"),
        lambda line: "garbage\n",
        lambda line: "",
    ],
    ids=["edited", "overwritten", "removed"],
)
def test_a_damaged_history_is_an_error_and_never_restarts_from_empty(carnet, notebook, study, claim, freeze, damage):
    freeze()
    study.add("note", "Later")
    [journal] = notebook.folder.rglob("*.jsonl")
    lines = journal.read_text().splitlines(keepends=True)
    journal.write_text("".join(damage(line) if '"analysis-plan"' in line else line for line in lines))

    for command in (["freeze", claim, "--file", "plan.json", "--yes"], ["show", claim]):
        result = carnet("plan", *command)
        assert (result.returncode, "damaged or incomplete" in result.stderr) == (1, True)


def test_damage_to_a_note_leaves_the_history_whole(notebook, study, claim, freeze):
    study.add("note", "Soon damaged")
    study.add("note", "Later")
    [journal] = notebook.folder.rglob("*.jsonl")
    journal.write_text(journal.read_text().replace("Soon", "Now"))

    assert freeze().revision == 1


def test_a_corrected_hypothesis_points_to_the_plan_that_it_leaves_behind(carnet, study, claim, freeze):
    freeze()
    reworded = study.add("hypothesis", "Better", supersedes=study.add("hypothesis", "Good", supersedes=claim).id)

    assert carnet.json("plan show", reworded.id)["earlier"] == claim
    assert "had a frozen plan of its own" in carnet("plan", "freeze", reworded.id, "--file", "plan.json").stderr


def test_a_history_has_no_cap(notebook, claim, freeze):
    frozen = freeze()
    for number in range(260):
        library.deviate(notebook, frozen.id, "qc", actual=f"Check {number}", reason="Why", timing="unknown")

    assert [event.actual for event in events(notebook, claim)[1:]] == [f"Check {number}" for number in range(260)]


def test_a_new_preview_voids_the_one_before_it(notebook, claim):
    first = library.draft_plan(notebook, claim, PLAN)
    edited = library.draft_plan(notebook, claim, PLAN | {"stopping": "80 cases"})

    with pytest.raises(Conflict, match="a newer one took its place"):
        library.approve(notebook, first)
    assert library.approve(notebook, edited).plan.stopping == "80 cases"


def test_the_history_shows_what_carried_each_revision_out(carnet, study, notebook, project, claim, freeze):
    def read():
        return library.execute(study, [sys.executable, "-c", "open('cases.csv').read()"], title="Count")

    read()
    first = freeze()
    step = read()
    report = study.add("method", "As planned", on=first.id, execution="completed", executed_by=step.id)
    study.add("note", "Only a remark", on=first.id)
    second = freeze("More power", stopping="80 cases")
    (project / "cases.csv").write_text("case\nb\n")
    later = read()

    work = library.plan_history(notebook, claim).carried_out_by
    assert [one.id for one in work[first.id]] == [step.id, report.id]
    assert [(one.id, one.how) for one in work[second.id]] == [(later.id, "Read cases.csv, in another version")]
    assert "Reported as completed, observed as completed" in carnet("plan", "show", claim).stdout


def test_deviations_drafted_together_void_each_other_only_if_they_are_of_one_field(notebook, claim, freeze):
    said = {"reason": "Out of time", "timing": "after-results"}
    frozen = freeze()
    first, other, rival = (
        library.draft_deviation(notebook, frozen.id, field, actual=actual, **said)
        for field, actual in [("stopping", "30 cases"), ("exclusions", "Two more"), ("stopping", "31 cases")]
    )

    recorded = [library.approve(notebook, review).id for review in (first, other)]

    assert [event.id for event in events(notebook, claim)] == [frozen.id, *recorded]
    with pytest.raises(Conflict, match="the plan's history"):
        library.approve(notebook, rival)
