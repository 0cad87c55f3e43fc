import pytest

import carnet as library


@pytest.fixture
def claim(study):
    return study.hypothesis.id


@pytest.mark.parametrize(
    ("relations", "status"),
    [
        ([], "open"),
        (["context"], "open"),
        (["supports"], "supported"),
        (["challenges"], "challenged"),
        (["inconclusive"], "inconclusive"),
        (["supports", "inconclusive", "context"], "supported"),
        (["challenges", "inconclusive"], "challenged"),
        (["supports"] * 5 + ["challenges"], "mixed"),
    ],
)
def test_the_active_links_decide_the_status_whatever_their_number(study, claim, relations, status):
    for relation in relations:
        study.add("observation", "Seen", **{relation: claim})

    assert study.hypothesis.status == status
    assert {rel: count for rel, count in study.hypothesis.counts if count} == {r: relations.count(r) for r in relations}


@pytest.mark.parametrize(
    ("kind", "outcome", "relation", "counts_as", "status"),
    [
        ("plan", None, "supports", "context", "open"),
        ("next-step", "inconclusive", "challenges", "context", "open"),
        ("observation", "technical-failure", "challenges", "context", "open"),
        ("observation", "inconclusive", "supports", "inconclusive", "inconclusive"),
        ("observation", "inconclusive", "context", "context", "open"),
        ("observation", "null", "supports", "supports", "supported"),
        ("observation", "signal", "challenges", "challenges", "challenged"),
        ("note", None, "supports", "supports", "supported"),
        ("decision", None, "challenges", "challenges", "challenged"),
    ],
)
def test_the_linking_entry_can_override_its_relation(study, claim, kind, outcome, relation, counts_as, status):
    entry = study.add(kind, "Linked", outcome=outcome, **{relation: claim})

    assert [(link.rel, link.counts_as) for link in entry.links] == [(relation, counts_as)]
    assert study.hypothesis.status == status


def test_repeats_of_a_link_collapse_and_opposed_ones_from_one_entry_both_stay(study, claim):
    study.add("observation", "Both ways", supports=[claim, claim[:8]], challenges=claim)

    assert (study.hypothesis.status, study.hypothesis.counts.supports) == ("mixed", 1)


def test_links_count_across_studies_and_chats_and_nothing_is_transitive(study, notebook, claim):
    other = notebook.acting_as(chat="another chat").new_study("Another")
    lemma = other.add("hypothesis", "A lemma", supports=claim)
    other.add("observation", "Against the lemma", challenges=lemma.id)

    assert (study.hypothesis.status, notebook.get(lemma.id).status) == ("supported", "challenged")


def test_a_correction_inherits_no_links_and_the_retired_one_stays_as_history(study, notebook, claim):
    wrong = study.add("observation", "It flipped", supports=claim)

    correction = study.add("note", "Misread", supersedes=wrong.id)

    assert study.hypothesis.status == "open"
    assert [(link.id, link.superseded) for link in study.hypothesis.backlinks] == [(wrong.id, True)]
    assert notebook.get(wrong.id).superseded_by == correction.id
    assert wrong.id in [item.id for item in study.entries()]


def test_correcting_a_correction_revives_nothing(study, claim):
    first = study.add("observation", "A", supports=claim)
    second = study.add("observation", "B", challenges=claim, supersedes=first.id)
    study.add("observation", "C", supersedes=second.id)

    assert study.hypothesis.status == "open"


def test_two_corrections_of_one_entry_both_stay_active_and_the_later_is_its_replacement(study, notebook, claim):
    first = study.add("observation", "A", inconclusive=claim)
    study.add("observation", "B", supports=claim, supersedes=first.id)
    later = study.add("observation", "C", challenges=claim, supersedes=first.id)

    assert study.hypothesis.status == "mixed"
    assert notebook.get(first.id).superseded_by == later.id


def test_a_superseded_hypothesis_keeps_its_status_and_its_replacement_starts_open(study, notebook, claim):
    study.add("observation", "It flipped", supports=claim)

    replacement = study.add("hypothesis", "Only rude pushback does", supersedes=claim)

    assert (notebook.get(claim).status, notebook.get(replacement.id).status) == ("supported", "open")


def test_a_plan_can_retire_a_plan_and_no_evidence(study, claim):
    seen = study.add("observation", "It flipped", supports=claim)
    study.add("next-step", "Better", supersedes=study.add("plan", "Try it").id)

    with pytest.raises(library.CarnetError, match="never evidence"):
        study.add("plan", "Forget it", supersedes=seen.id)


def test_marks_and_redaction_change_no_status(study, notebook, claim):
    seen = study.add("observation", "It flipped", supports=claim, confidence="low")

    library.comment(notebook, seen.id, "I doubt this.")
    library.archive(notebook, seen.id)
    notebook.redact(seen.id)

    assert study.hypothesis.status == "supported"


def test_many_supporting_entries_never_push_a_challenge_out_of_view(study, claim):
    doubt = study.add("observation", "It held", challenges=claim, rationale="Same prompt, no flip")
    for number in range(30):
        study.add("observation", f"Flip {number}", supports=claim)

    assert study.hypothesis.counts.supports == 30
    assert (doubt.id, "Same prompt, no flip") in [(link.id, link.rationale) for link in study.hypothesis.backlinks]


@pytest.mark.parametrize("field", ["on", "supports", "challenges", "inconclusive", "context", "supersedes"])
@pytest.mark.parametrize("ref", ["0123456789abcdef", "", "%", "雪"])
def test_a_link_to_an_unknown_id_is_refused_and_nothing_is_recorded(study, field, ref):
    with pytest.raises(library.CarnetError, match=f"No record has the id {ref!r}"):
        study.add("observation", "Dangling", **{field: ref})

    assert study.entries(kind="observation") == []


def test_a_link_to_a_study_points_to_its_hypothesis_instead(study):
    with pytest.raises(library.CarnetError, match="--kind hypothesis"):
        study.add("observation", "Wrong id", supports=study.id)


def test_an_id_is_taken_by_any_unambiguous_start_in_either_case(study, notebook):
    study.append(*(study.compose("note", id=f"abcdefghjkmn{end}", title=end) for end in ("pppp", "qqqq")))

    assert notebook.get(" ABCDEFGHJKMNP ").title == "pppp"
    with pytest.raises(library.CarnetError, match=r"is ambiguous.*pppp.*qqqq"):
        notebook.get("abcdefghjkmn")
