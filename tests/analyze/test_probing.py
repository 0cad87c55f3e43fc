import random

import numpy as np
import openpyxl
import pytest
from support.tiny_models import tiny

from carnet import CarnetError, analyses
from carnet.base.progress import unwatched
from carnet.base.tables import Table
from carnet.features.analyze.probe_table import TEST, split, split_table
from carnet.features.analyze.probing import auroc_interval, score
from carnet.features.analyze.requests import Probes

FILLER = ["a", "John", "and", "Mary", "went", "to", "the", "store", "cat", "dog", "sat", "on", "mat"]
COLUMNS = ["text", "label", "group", "split"]


def rows(count=60, seed=0):
    """The last word gives the label away."""
    choices = random.Random(seed).choices
    return [
        [f"{' '.join(choices(FILLER, k=6))} {word}", word, f"g{place // 4}", "test" if place < 20 else "train"]
        for place, word in enumerate(["good", "bad"] * (count // 2))
    ]


def changed(row, column, value):
    table = rows()
    table[row][COLUMNS.index(column)] = value
    return table


def split_of(table, **fields):
    return split(Table("cases.csv", COLUMNS, table), Probes(model="any", **fields))


def probed(table, **fields):
    pytest.importorskip("torch", reason="needs the analyze extra")
    from carnet.features.analyze.probing import probe

    return probe(tiny(), Probes(model="any", **fields), unwatched, split_of(table, **fields))


def test_a_probe_finds_a_label_that_its_controls_do_not(carnet, project, tiny_model, shared_worker):
    (project / "cases.csv").write_text("\n".join(map(",".join, [COLUMNS, *rows()])))

    result = carnet.json("analyze probe", "--model", tiny_model, "--table", "cases.csv", "--group-column", "group")

    assert (result["positive"], len(result["layers"])) == ("good", 5)
    accuracy = result["scores"]["accuracy"]
    assert accuracy["low"] < accuracy["value"] == 1
    assert set(result["controls"]) == {"majority", "shuffled", "length"}
    assert all(control["accuracy"]["value"] < 0.8 for control in result["controls"].values())


def test_a_label_that_follows_length_shows_in_the_length_control():
    table = [[text + " a" * 5 * (label == "good"), label, *rest] for text, label, *rest in rows()]

    assert probed(table).values["controls"]["length"]["auroc"]["value"] == 1


def test_the_test_set_has_no_say_in_the_layer_or_the_weights():
    honest = [[text.rpartition(" ")[0], *rest] for text, *rest in rows()]
    flipped = {"good": "bad", "bad": "good"}
    # New words at the end leave the texts in their order, which the folds follow.
    other = [[f"{text} cat", flipped[label], group, side] for text, label, group, side in honest[:20]] + honest[20:]

    first, second = (probed(table, split_column="split") for table in (honest, other))

    assert first.values["layer"] == second.values["layer"]
    np.testing.assert_allclose(first.arrays["weights"], second.arrays["weights"], rtol=1e-2, atol=1e-3)
    assert first.values["scores"] != second.values["scores"]


def test_the_saved_weights_give_the_saved_predictions_on_unbatched_activations():
    table = [[" ".join(text.split()[place % 5 :]) + " a" * place, *rest] for place, (text, *rest) in enumerate(rows())]
    found = probed(table, split_column="split", pooling="mean").arrays
    from carnet.features.analyze.loaded import Site

    model, site = tiny(), Site("residual", 3)
    pooled = np.array([model.read(model.encode(row[0]), [site])[site][1:].mean(0).numpy() for row in table[:20]])

    expected = 1 / (1 + np.exp(-(pooled @ found["weights"][3] + found["biases"][3])))
    np.testing.assert_allclose(found["test_predictions"][3], expected, atol=1e-3)


def test_a_group_stays_in_one_fold_and_the_order_of_rows_does_not_matter():
    forward, backward = (split_of(table, group_column="group") for table in (rows(), rows()[::-1]))

    assert len(set(zip(forward["units"], forward["folds"], strict=True))) == 15
    assert forward["folds"].count(TEST) == 16
    assert forward["folds"] == backward["folds"][::-1] != split_of(rows(), group_column="group", seed=1)["folds"]


def test_one_label_can_be_set_against_the_rest_whatever_its_case():
    found = split_of(changed(0, "label", "Unsure"), positive="BAD")

    assert (found["classes"], sum(found["labels"])) == (("not bad", "bad"), 30)


@pytest.mark.parametrize(
    ("table", "fields", "message"),
    [
        (changed(40, "text", f" {rows()[2][0].upper()}"), {}, "Rows 3 and 41 of cases.csv hold the same text"),
        (changed(40, "text", rows()[2][0]), {"split_column": "split"}, "Rows 3 and 41"),
        (changed(40, "text", rows()[2][0]), {"group_column": "group"}, "Rows 3 and 41"),
        (changed(1, "split", "train"), {"split_column": "split", "group_column": "group"}, "different sides"),
        (changed(1, "split", "dev"), {"split_column": "split"}, "Write train or test"),
        (changed(6, "label", ""), {}, "no label in row 7"),
        (changed(6, "label", "goood"), {}, "3 labels: “bad”, “good”, “goood”"),
        (rows()[::2], {}, "only “good”"),
        (rows(8), {}, "training set needs at least 4 rows labelled “bad”, and has 3"),
        (rows(), {"positive": "fine"}, "No row of cases.csv is labelled “fine”"),
        (rows(), {"label_column": "verdict"}, "no column 'verdict'"),
    ],
)
def test_a_table_that_would_mislead_is_refused(table, fields, message):
    with pytest.raises(CarnetError, match=message):
        split_of(table, **fields)


def test_hidden_rows_are_named_among_the_notes(study, project):
    book = openpyxl.Workbook()
    for row in [COLUMNS, *rows()]:
        book.active.append(row)
    book.active.row_dimensions[3].hidden = True
    book.save(project / "texts.xlsx")

    prepared = split_table(study, Probes(model="any", table="texts.xlsx"), unwatched)

    assert prepared["rows"]["notes"] == ["Left out: 1 hidden row (3)."]


def test_duplicates_within_a_group_are_allowed():
    assert len(split_of(changed(0, "text", rows()[2][0]), group_column="group")["texts"]) == 60


def test_a_bad_table_is_refused_before_the_model_is_looked_for(study, project):
    pytest.importorskip("torch", reason="needs the analyze extra")
    (project / "cases.csv").write_text("text,label\nSame,a\nsame,b\n")

    with pytest.raises(CarnetError, match="hold the same text"):
        analyses.probe(study, model="./no/such/model", table="cases.csv")


def test_the_example_is_grouped_by_pair_and_says_who_labelled_it(study):
    found = split_table(study, Probes(model="any"), unwatched)["rows"]

    assert len(set(found["units"])) * 2 == len(found["texts"]) == sum(found["labels"]) * 2
    assert "model-labelled" in found["notes"][0]


def test_a_group_counts_once_however_many_rows_it_has():
    pytest.importorskip("sklearn", reason="needs the analyze extra")
    labels, units = np.array([True] * 9 + [False, True]), np.array([0] * 9 + [1, 2])

    scores = score([np.array([0.9] * 9 + [0.6, 0.2])], labels, units)

    assert (scores.accuracy.value, scores.accuracy.cases, scores.auroc.value) == pytest.approx((1 / 3, 3, 0.5))
    assert scores.brier.value == pytest.approx((0.01 + 0.36 + 0.64) / 3)


@pytest.mark.parametrize(("shift", "true_area"), [(0, 0.5), (1.19, 0.8), (2.66, 0.97)])
def test_the_auroc_interval_covers_the_true_area(shift, true_area):
    draws = np.random.default_rng(0).normal(size=(1000, 32))
    areas = (draws[:, :12, None] + shift > draws[:, None, 12:]).mean((1, 2))

    covered = [low <= true_area <= high for low, high in (auroc_interval(float(area), 12, 20) for area in areas)]

    assert 0.93 < np.mean(covered) < 0.995
