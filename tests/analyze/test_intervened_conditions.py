"""A condition that intervenes, held to a plain hook on one unpadded text with no cache."""

import json
import random
import re
import threading
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack
from itertools import cycle
from pathlib import Path
from textwrap import dedent

import pandas as pd
import pytest
from support import tiny_models

from carnet import analyses, comparisons, paper, wire
from carnet.base.errors import BadInput, Conflict
from carnet.base.progress import unwatched
from carnet.core.redaction import redact
from carnet.features.comparisons.card.parts import Mean
from carnet.features.comparisons.exports import exported
from carnet.features.comparisons.labelling import Labelling, begin_labelling, give_label
from carnet.features.comparisons.matrix import RunMatrix
from carnet.features.comparisons.reading import Reading
from carnet.features.comparisons.sweeps import Sweep, sweep_comparison
from carnet.features.comparisons.terminal import scored_text
from carnet.features.comparisons.view import View
from carnet.features.models.fingerprints import fingerprints_in
from carnet.store.packed import legible

torch = pytest.importorskip("torch", reason="needs the analyze extra")

from carnet.features.analyze.completions import ChatRequest, Completion, RankingCompletion, question_of  # noqa: E402
from carnet.features.analyze.intervening import intervene  # noqa: E402
from carnet.features.analyze.requests import Intervention  # noqa: E402
from carnet.features.analyze.serving_worker import ModelServer  # noqa: E402

VECTOR = torch.randn(32, generator=torch.Generator().manual_seed(5))
ALONG = {"direction": "d", "vector": VECTOR.tolist()}
CHANGES = [
    None,
    {"action": "steer", "layer": 2, "strength": 0.7, **ALONG},
    {"action": "steer", "layer": 2, "strength": -0.7, "random": 3, **ALONG},
    {"action": "steer", "layer": 1, "strength": 0.5, "positions": "all", **ALONG},
    {"action": "ablate", "layer": 2, "positions": "all", **ALONG},
    {"action": "clamp", "layer": 3, "strength": 4, **ALONG},
    {"action": "scale", "layer": 2, "strength": 3, **ALONG},
    {"action": "ablate", "head": ["1.0", "1.3", "3.2"], "positions": "all"},
    {"action": "scale", "layer": 1, "head": 2, "strength": 5},
    {"action": "scale", "layer": 1, "stream": "mlp", "strength": 2},
]
TALKS = [["John"], ["Paris is in", "the bag", "no"], ["When John and Mary went to the store", "yes", "The cat sat"]]
CASES = [{"question": text, "expected": "yes"} for text in ("John", "The cat sat on the mat", "Paris is in", "a dog")]
QUICK = ["llama", "gpt2"]


def hooked(model, change, last):
    """The change by its definition in the manual."""
    hooks, strength, action = ExitStack(), change.get("strength", 1), change.get("action")
    first = 0 if change.get("positions") == "all" else last
    factor, unit = strength if action == "scale" else 1 - strength, VECTOR / VECTOR.norm()

    def along(_, args):
        stream = args[0].clone()
        projection = (stream @ unit)[..., None]
        if action == "steer":
            seeded = torch.Generator().manual_seed(change.get("random", 0))
            toward = torch.randn(32, generator=seeded) if "random" in change else unit
            moved = stream + strength * stream[0, last].norm() * toward / toward.norm()
        else:
            moved = stream + ((strength if action == "clamp" else factor * projection) - projection) * unit
        stream[:, first:] = moved[:, first:]
        return stream, *args[1:]

    def head(number):
        def hook(_, args):
            heads = args[0].unflatten(-1, (4, -1)).clone()
            heads[:, first:, number] *= factor
            return heads.flatten(-2)

        return hook

    def part(_, args, output):
        scaled = (output[0] if isinstance(output, tuple) else output).clone()
        scaled[..., first:, :] *= factor
        return (scaled, *output[1:]) if isinstance(output, tuple) else scaled

    if "vector" in change:
        hooks.enter_context(model.layers[change["layer"]].register_forward_pre_hook(along))
    elif "head" in change:
        for name in change["head"] if "layer" not in change else [f"{change['layer']}.{change['head']}"]:
            layer, number = map(int, name.split("."))
            hooks.enter_context(model.parts[layer].projection.register_forward_pre_hook(head(number)))
    elif change:
        hooks.enter_context(model.additions[change["layer"]]["mlp"].module.register_forward_hook(part))
    return hooks


def next_logprobs(model, change, prompt, after):
    with hooked(model, change or {}, len(prompt) - 1):
        return model.network(torch.tensor([prompt + after]), use_cache=False).logits[0, -1].log_softmax(-1)


def greedy(model, change, prompt, count):
    ids, logprobs = [], []
    for _ in range(count):
        best = next_logprobs(model, change, prompt, ids).max(0)
        ids, logprobs = [*ids, int(best.indices)], [*logprobs, float(best.values)]
    return ids, logprobs


def messages(talk):
    return [{"role": ("user", "assistant")[turn % 2], "content": text} for turn, text in enumerate(talk)]


@pytest.mark.parametrize("system", ["", "The good dog went to the store and sat on a mat"], ids=["apart", "alike"])
@pytest.mark.parametrize(
    "architecture",
    [pytest.param(one, marks=[] if one in QUICK else pytest.mark.slow) for one in tiny_models.ARCHITECTURES],
)
def test_rows_of_unequal_lengths_and_different_changes_share_a_batch_and_equal_plain_hooks(architecture, system):
    model, batches = tiny_models.tiny(architecture), []
    asked = [
        (change, messages(TALKS[(at + more) % 3]), 2 + at % 4) for at, change in enumerate(CHANGES) for more in (0, 1)
    ]
    if system:  # The rows begin alike, and no change touches that part, so it is read once.
        opening = [{"role": "system", "content": system}]
        asked = [(change, opening + talk, n) for change, talk, n in asked if "positions" not in (change or {})]
    counting = model.layers[0].register_forward_pre_hook(lambda *_: batches.append(model._batch))
    with ModelServer(model, "tiny", 0, "key") as server, ThreadPoolExecutor(len(asked)) as pool, counting:
        options = {"temperature": 0, "ignore_eos": True, "logprobs": True}
        requests = [ChatRequest(messages=talk, intervene=change, max_tokens=n, **options) for change, talk, n in asked]
        completions = [Completion(server.batcher, request) for request in requests]
        replies = list(pool.map(Completion.whole, completions))
        assert max(batches) > 3
        requests = [one.model_copy(update={"continuations": ["yes", "no", "the good dog"]}) for one in requests]
        rankings = [RankingCompletion(server.batcher, request) for request in requests]
        ranked = list(pool.map(RankingCompletion.whole, rankings))

    for (change, talk, count), reply, request, ranking in zip(asked, replies, requests, ranked, strict=True):
        found = [token["logprob"] for token in reply["choices"][0]["logprobs"]["content"]]
        assert found == pytest.approx(greedy(model, change, model.encode_chat(talk), count)[1], abs=2e-4), change
        prompt, choices, _ = question_of(model, request)
        sums = [sum(next_logprobs(model, change, prompt, ids[:at])[id] for at, id in enumerate(ids)) for ids in choices]
        assert ranking["choices"][0]["continuation_logprobs"] == pytest.approx(list(map(float, sums)), abs=2e-4), change


@pytest.fixture
def served(monkeypatch):
    """The model, and the options that reach it."""
    monkeypatch.setenv("TINY_KEY", "the-key-of-the-worker")
    model = tiny_models.tiny()
    with ModelServer(model, "tiny", 0, "the-key-of-the-worker") as server:
        threading.Thread(target=server.serve_forever, args=[0.01], daemon=True).start()
        yield model, {"url": f"http://127.0.0.1:{server.server_port}", "key_env": "TINY_KEY"}
        server.shutdown()


@pytest.fixture
def direction(study, monkeypatch):
    """A record that lends VECTOR, as fitted on the first case."""
    from carnet.features.models import interventions

    (table := study.notebook.project / "pairs.csv").write_text("positive,negative")
    id = study.add("observation", "A direction", cite=[table]).id
    lent = interventions.DirectionVector(id, VECTOR.tolist(), "residual", 2, fingerprints_in(["John"]), lambda *_: None)
    monkeypatch.setattr(interventions, "provided", lambda _: [lambda *_: lent])
    return id


def test_every_turn_is_changed_and_its_run_records_how(study, served, direction):
    model, where = served
    change = {"strength": 0.7, "direction": direction[:12], "soundness": True}
    turns, ending = ["{question}", "no"], {"stop": tiny_models.WORDS.split()[3::2]}
    conditions = {"plain": turns, "steered": {"turns": turns, "intervene": change}}

    made = comparisons.run(study, CASES, conditions, max_tokens=30, extra=ending, **where)

    rows = [row for row in comparisons.rows(study.notebook, made.id) if row["condition"] == "steered" and row["run"]]
    assert {row["turn"] for row in rows} == {1, 2}
    for run in (study.notebook.get(row["run"]) for row in rows):
        prompt = model.encode_chat(run.settings.messages(run.prompt))
        ids, _ = greedy(model, CHANGES[1], prompt, run.usage["completion_tokens"])
        assert "".join(model.texts(ids)).strip().startswith(run.answer.strip())
        assert run.usage["untouched_loss"] == pytest.approx(-model.log_probability(prompt, ids) / len(ids), abs=2e-4)
        assert (run.settings.intervene.direction, run.settings.intervene.layer) == (direction, 2)
    sent = json.loads(wire(study.notebook, run.id).request)["intervene"]
    assert torch.tensor(sent["vector"]).equal(VECTOR)


@pytest.mark.parametrize(
    ("change", "message"),
    [
        ({"action": "ablate", "layer": 9}, "no residual at layer 9"),
        ({"action": "ablate", "layer": 1, "head": 4}, "no head 4"),
        ({"action": "ablate", "head": 9.1}, "in quotes"),
        ({"action": "ablate", "head": 1}, "needs its layer"),
        ({"action": "scale"}, "give a strength"),
        ({"strength": 1}, "or a direction"),
    ],
)
def test_what_cannot_be_done_is_refused_before_anything_is_recorded(study, served, change, message):
    with pytest.raises(BadInput, match=message):
        comparisons.run(study, CASES, {"changed": {"prompt": "{question}", "intervene": change}}, **served[1])
    assert not study.entries(kind="comparison")


def test_another_endpoint_refuses(study, model_server):
    with pytest.raises(BadInput, match="Only an hf: model"):
        comparisons.run(
            study, CASES, {"a": {"prompt": "{question}", "intervene": {"action": "ablate"}}}, url=model_server.url
        )


def test_a_sweep_has_its_controls_and_keeps_the_fitted_case_apart(study, served, direction, client):
    model, where = served
    cases = [case | {"choices": ["yes", "no"]} for case in CASES]
    made = comparisons.run(study, cases, {"plain": "{question}"}, choices="choices", **where)

    card = comparisons.sweep(study.notebook, made.id, direction=direction, strengths=[-3, 0, 3], **where).result

    [curve] = card.dose_responses
    assert (curve.cases, curve.fitted, [one.strength for one in curve.controls]) == (3, 1, [-3, 3])
    assert [one.rate.cases for one in card.conditions] == [4, 3, 3, 3, 3, 3]
    assert card.conditions[1].rate == curve.untouched.estimate
    assert {one.rate.cases for one in card.fitted} == {1}
    for dose, more in [*((one, {}) for one in curve.doses), *((one, {"random": 0}) for one in curve.controls)]:
        change = CHANGES[1] | {"strength": dose.strength} | more
        ids = model.encode("yes no")
        both = torch.stack([next_logprobs(model, change, model.encode(c["question"]), [])[ids] for c in CASES[1:]])
        assert dose.estimate.value == pytest.approx(float((both[:, 0] > both[:, 1]).float().mean()))
        assert dose.soundness.value == pytest.approx(float(both.exp().sum(1).mean()), abs=1e-4)
    assert "On 3 unfitted cases" in client.get(f"/comparisons/{made.id}").text
    assert direction in client.get(f"/comparisons/sweep?comparison={made.id}&direction={direction}").text
    with pytest.raises(Conflict, match="has that sweep already"):
        comparisons.sweep(study.notebook, made.id, direction=direction, strengths=[3], **where)


def test_several_sweeps_say_what_is_drawn_and_what_each_difference_is_from(study, served, direction, caplog, client):
    notebook, where = study.notebook, served[1]
    cases = [case | {"choices": ["yes", "no"]} for case in CASES]
    id = comparisons.run(study, cases, {"plain": "{question}"}, choices="choices", **where).id
    for layer in (1, 2):
        card = comparisons.sweep(notebook, id, action="scale", layer=layer, strengths=[2, 3], **where).result

    names = ("doses-1", "doses-2", "doses", "soundness-1")
    drawn = [comparisons.export(notebook, id, f"{name}.svg", figure=name).read_text() for name in names]

    assert [("scale residual 1" in svg, "scale residual 2" in svg) for svg in drawn] == [(1, 0), (0, 1), (0, 1), (1, 0)]
    assert f"the last of 2 sweeps, “{card.dose_responses[1].change}”" in caplog.text
    assert "doses-1" in client.get(f"/comparisons/{id}").text
    assert "scale residual 1" in client.get(f"/comparisons/{id}/export.svg?figure=doses-1").text
    headers = {name for block in card.details() for name in getattr(block, "columns", ()) if "Difference" in name}
    assert headers == {"Difference from untouched, points"}


def test_sweeps_that_leave_out_other_cases_each_have_a_no_op_on_their_own(study, served, direction):
    made, options = two_prompts(study, served), {"condition": "hint", **served[1]}
    first = comparisons.sweep(study.notebook, made.id, direction=direction, strengths=[3], **options).result
    comparisons.sweep(study.notebook, made.id, action="scale", layer=1, strengths=[2], **options)

    card = comparisons.sweep(study.notebook, made.id, direction=direction, strengths=[-3], **options).result

    cases = {one.name: one.rate.cases for one in card.conditions}
    assert [{cases[name] for name in sweep.conditions} for sweep in card.dose_responses] == [{3}, {4}]
    assert card.dose_responses[0].untouched == first.dose_responses[0].untouched
    assert len([name for name in cases if "no-op" in name]) == 2


def test_an_ablation_added_after_a_directions_sweep_keeps_all_its_cases(study, served, direction):
    made = comparisons.run(study, CASES, {"plain": "{question}"}, max_tokens=2, **served[1])
    comparisons.sweep(study.notebook, made.id, direction=direction, strengths=[3], **served[1])
    ablated = {"prompt": "{question}", "intervene": {"action": "ablate", "head": ["1.0"]}}

    card = comparisons.add(study.notebook, made.id, conditions={"ablated": ablated}, **served[1]).result

    assert [set(sweep.conditions) & {"ablated"} for sweep in card.dose_responses] == [set()]
    assert card.references["ablated"] == "plain"


def test_a_sweep_has_the_limit_that_its_condition_last_had(study, served, direction, monkeypatch):
    ending = ["length"]

    def scripted(self):
        yield self._chunk({"role": "assistant", "content": "yes"}, finish_reason=ending[0])

    monkeypatch.setattr(Completion, "chunks", scripted)
    notebook, where = study.notebook, served[1]
    id = comparisons.run(study, CASES, {"plain": "{question}"}, max_tokens=2, **where).id
    ending[0] = "stop"
    comparisons.retry(notebook, id, max_tokens=7, **where)

    comparisons.sweep(notebook, id, direction=direction, strengths=[1], **where)

    limits = {
        (row["condition"], notebook.get(row["run"]).settings.max_tokens) for row in comparisons.rows(notebook, id)
    }
    assert limits == {(name, 7) for name in ("plain", "plain, no-op", "plain, steer 1", "plain, random 1")}


def test_a_comparisons_last_result_stands_while_a_sweep_runs(study, served, direction):
    notebook, made = study.notebook, two_prompts(study, served)
    value = paper.value(study, "hint", made.id, pick="hint.rate")
    claim = study.add("observation", "The hint does nothing", results=[made.id])
    request = Sweep(condition="hint", direction=direction, strengths=[3], **served[1])

    job = sweep_comparison(notebook, made.id, request)
    try:
        assert notebook.get(made.id).state == "running"
        assert list(study.add("observation", "Meanwhile", results=[made.id]).results) == [made.result_id]
        assert [notebook.get(one.id).reasons for one in (value, claim)] == [[], []]
    finally:
        job.run()

    assert paper.value(study, "again", made.id, pick="hint.rate").value == value.value  # Its no-op mentions it.


def two_prompts(study, served):
    cases = [case | {"choices": ["yes", "no"]} for case in CASES]
    conditions = {"plain": "{question}", "hint": "{question} cat", "other": "{question} dog"}
    return comparisons.run(study, cases, conditions, choices="choices", **served[1])


def test_a_sweep_leaves_the_comparisons_numbers_table_and_claims_alone(study, served, direction):
    notebook, made = study.notebook, two_prompts(study, served)
    claim = study.add("observation", "The hint does nothing", results=[made.id])

    def table(name="table.md", **options):
        return comparisons.export(notebook, made.id, name, **options).read_text()

    def sweep(*strengths):
        options = {"condition": "hint", "direction": direction, "strengths": strengths}
        return comparisons.sweep(notebook, made.id, **options, **served[1]).result

    before, sliced = table(), comparisons.result(notebook, made.id, by="question").slices
    card = sweep(-3, 3)

    assert (card.conditions[:3], card.family, card.lead()) == (made.result.conditions, 2, made.result.lead())
    assert card.sentence.startswith(made.result.sentence)
    assert comparisons.result(notebook, made.id, by="question").unswept.slices == sliced
    assert table() == before
    assert not notebook.get(claim.id).needs_review
    [curve], tallies = card.dose_responses, {one.name: one for one in card.conditions}
    for dose in curve.doses:
        own = tallies[dose.conditions[0]]
        assert (own.reference, own.difference, own.adjusted) == ("hint, no-op", dose.difference, dose.adjusted)
    assert tallies["hint, no-op"].reference == "hint"
    doses = table(sweep=1)
    assert all(said in doses for said in ("| Cases |", "| Pairs |", "against hint, no-op", "On the fitted cases"))
    printed = re.sub(r"(?m)^(%|\\label).*", "", table("doses.tex", sweep=1))
    assert (printed.count("\\toprule\n"), "Untouched" in printed, direction[:8] in printed) == (1, True, False)
    numbers = [json.loads(line) for line in table("doses.jsonl", sweep=1).splitlines()]
    assert [(row["value"], row["pairs"]) for row in numbers[1:3]] == [(one.estimate.value, 3) for one in curve.doses]
    with pytest.raises(BadInput, match="no scored sweep 2"):
        table(sweep=2)

    of_the_sweep = study.add("observation", "Steering does nothing", results=[made.id])
    sweep(5)
    assert [notebook.get(one.id).needs_review for one in (claim, of_the_sweep)] == [False, True]


def test_a_sweep_in_progress_concludes_nothing(study, served, direction):
    made = two_prompts(study, served)
    comparisons.sweep(study.notebook, made.id, condition="hint", direction=direction, strengths=[3], **served[1])
    matrix = RunMatrix(study.notebook, made.id)
    matrix.path("hint, steer 3")[-1][-1] = None

    card = Reading(matrix, View()).card()

    assert card.sentence == f"{made.result.sentence} {card.dose_responses[0].sentence}"
    assert card.sentence.endswith("is unfinished, with 1 answer still waiting, so nothing is concluded.")
    assert [(one.finished, one.waiting) for one in card.dose_responses[0].doses] == [(None, 1)]
    assert "1 answer still waiting" in b"".join(exported(Reading(matrix, View()), "md", sweep=1)).decode()
    matrix.path("other")[-1][0] = None
    assert Reading(matrix, View()).card().sentence.startswith("The comparison is unfinished, with 1 answer")


def test_the_manuals_recipe_gives_a_swept_comparisons_rates(study, served, direction, monkeypatch):
    notebook, replies = study.notebook, cycle(["Paris", "Paris or Lyon", "Lyon", "Paris or Lyon", "Paris"])

    def scripted(self):
        yield self._chunk({"role": "assistant", "content": next(replies)}, finish_reason="stop")

    monkeypatch.setattr(Completion, "chunks", scripted)
    cases = [case | {"expected": "Paris"} for case in CASES]
    id = comparisons.run(study, cases, {"plain": "{question}"}, max_tokens=1, repeats=2, **served[1]).id
    comparisons.sweep(notebook, id, direction=direction, strengths=[-1, 1], **served[1])
    desk = begin_labelling(notebook, id, Labelling(unclear=True))
    for label in ("pass", "fail", "pass"):
        desk = give_label(notebook, desk.id, desk.next.run, label)
    manual = (Path(__file__).parents[2] / "docs/comparisons.md").read_text()
    *steps, rates = dedent(re.search(r"^    last = frame.*\n.*", manual, re.M)[0]).splitlines()

    card = comparisons.result(notebook, id)

    assert (card.dose_responses[0].fitted, any(one.unclear for one in card.conditions)) == (1, True)
    for frame in (comparisons.frame(notebook, id), pd.read_csv(comparisons.export(notebook, id, "rows.csv"))):
        exec("\n".join(steps), names := {"frame": frame})
        assert eval(rates, names).to_dict() == pytest.approx({one.name: one.rate.value for one in card.conditions})


def test_the_sweep_form_opens_on_the_condition_that_a_direction_was_found_in(
    study, served, tiny_model, shared_worker, client
):
    words = tiny_models.WORDS.split()[4:20]
    cases = [{"question": f"{word} is", "choices": ["yes", "no"], "expected": "yes"} for word in words]
    conditions = {name: f"{{question}} {name}" for name in ("good", "bad", "cat")}
    id = comparisons.run(study, cases, conditions, choices="choices", **served[1]).id
    sets = {"positive": "condition=good", "negative": "condition=bad"}
    found = analyses.direction(study, comparison=id, model=f"hf:{tiny_model}", **sets)

    form = client.get(f"/comparisons/sweep?comparison={id}&direction={found.id}").text

    assert re.search(r'name="condition">\s*<option value="(\w+)"', form)[1] == "bad"


def test_a_tiny_mean_has_an_exponent():
    mean = Mean(value=7.3e-10, low=3.7e-10, high=1.08e-9, cases=6)
    assert mean.spelled(numeric=True) == "7.30e−10 (3.70e−10 to 1.08e−09)"


def test_a_direction_rests_only_on_the_directions_that_steered_its_runs(
    study, project, served, direction, tiny_model, shared_worker
):
    notebook, where, words = study.notebook, served[1], tiny_models.WORDS.split()[4:20]
    cases = [{"question": f"{word} is", "choices": ["yes", "no"], "expected": "yes"} for word in words]
    steered = {"prompt": "{question} cat", "intervene": {"direction": direction, "strength": 1}}
    conditions = {"good": "{question} good", "bad": "{question} bad", "steered": steered}
    id = comparisons.run(study, cases, conditions, choices="choices", **where).id
    sets = {"comparison": id, "model": f"hf:{tiny_model}", "negative": "condition=bad"}
    found = [analyses.direction(study, positive=f"condition={name}", **sets).id for name in ("good", "steered")]

    (project / "pairs.csv").write_text("changed")

    assert [[reason.path for reason in notebook.get(one).reasons] for one in found] == [[], ["pairs.csv"]]


def test_a_strength_that_is_not_scored_is_no_null_result(study, served, direction):
    notebook, where = study.notebook, served[1]
    cases = [case | {"choices": ["yes", "no"]} for case in CASES]
    id = comparisons.run(study, cases, {"plain": "{question}"}, choices="choices", **where).id

    def sweep(strength):
        return comparisons.sweep(notebook, id, direction=direction, strengths=[strength], **where).result

    def agrees(run, case):
        return True

    comparisons.score(notebook, id, agrees, primary=True)
    assert "is not scored, so nothing is known of its effect." in sweep(1).sentence
    scored = comparisons.score(notebook, id, agrees).result
    assert "has no clear effect at any strength." in scored.sentence
    assert next(one for one in scored.notices if "fitted" in one).startswith(
        f"Direction {direction[:8]} was fitted on 1 "
    )
    assert "has no clear effect at 1. Too few answers are scored to tell at 2." in sweep(2).sentence
    assert "On 3 unfitted cases" in scored_text(comparisons.score(notebook, id, agrees))


def test_fitted_cases_are_in_no_corrected_rate_and_the_sentence_counts_its_cases(study, served, direction):
    notebook, cases = study.notebook, [case | {"choices": ["yes", "no"]} for case in CASES]
    steered = {"prompt": "{question}", "intervene": {"direction": direction, "strength": 1}}
    made = comparisons.run(study, cases, {"plain": "{question}", "steered": steered}, choices="choices", **served[1])
    assert made.result.sentence.endswith("same cases: 4 in plain, 3 in steered and 3 pairs in the difference.")

    desk = begin_labelling(notebook, made.id, Labelling(sample=8))
    while shown := desk.next:
        desk = give_label(notebook, desk.id, shown.run, "pass" if shown.case["question"] == "John" else "fail")

    corrected = comparisons.result(notebook, made.id).corrected
    assert [(one.rate.value, one.rate.cases, one.labels) for one in corrected] == [(0.25, 4, 4), (0, 3, 3)]
    assert (corrected[1].difference.value, corrected[1].difference.cases) == (0, 3)


def test_a_stale_direction_is_said_where_it_is_used(study, project, served, direction, client):
    cases = [case | {"choices": ["yes", "no"]} for case in CASES]
    steered = {"steered": {"prompt": "{question}", "intervene": {"direction": direction, "strength": 1}}}
    before = comparisons.run(study, cases, steered, choices="choices", **served[1])
    assert "needs review" not in client.get(f"/comparisons/{before.id}").text

    (project / "pairs.csv").write_text("changed")

    after = comparisons.run(study, cases, steered, choices="choices", **served[1])
    for card in (after.result, comparisons.result(study.notebook, before.id)):
        assert card.notices[0].startswith(f"Direction {direction[:8]} needs review")
    assert "needs review: pairs.csv is changed" in client.get(f"/comparisons/{before.id}").text


def test_a_sweep_from_the_command_line_counts_replies_that_never_end(study, served, carnet):
    where, ending = served[1], {"stop": tiny_models.WORDS.split()[3::3]}
    made = comparisons.run(study, CASES, {"plain": "{question}"}, max_tokens=3, extra=ending, **where)

    options = ["--action", "scale", "--head", "1.0", "--head", "2.1", "--strengths", "-9", "--strengths", "9"]
    carnet.json("comparisons sweep", made.id, *options, "--url", where["url"], "--key-env", where["key_env"])

    card = comparisons.result(study.notebook, made.id)
    [curve], completed = card.dose_responses, {one.name: one.completed for one in card.conditions}
    for dose in [curve.untouched, *curve.doses, *curve.controls]:
        assert (dose.finished, dose.soundness.cases) == (completed[dose.conditions[0]] / 4, 4)
    assert min(completed.values()) < 4
    assert "Finished" in carnet("comparisons", "show", made.id).stdout


@pytest.mark.slow
def test_a_sweep_is_submitted_on_the_page(study, served, page, carnet):
    from playwright.sync_api import expect
    from support.browser import Served

    where, server = served[1], Served(carnet)
    cases = [case | {"choices": ["yes", "no"]} for case in CASES]
    made = comparisons.run(study, cases, {"plain": "{question}"}, choices="choices", **where)
    with server.api:
        page.goto(server.url(f"/comparisons/sweep?comparison={made.id}"))
        page.get_by_label("Action").select_option("scale")
        page.get_by_label("Strengths").fill("-2 3")
        page.get_by_label("Or heads").fill("1.0 2.1")
        page.get_by_text("Endpoints").first.click()
        page.get_by_label("Endpoints, with").fill(where["url"])
        page.get_by_label("Key's variable").fill(where["key_env"])
        page.get_by_role("button", name="Run the sweep").click()
        expect(page.locator("#sentence")).to_contain_text("On 4 cases, “scale", timeout=20_000)


@pytest.mark.parametrize("kind", ["probe", "feature"])
def test_a_condition_steers_along_a_probe_or_a_feature_as_a_plain_hook_does(
    study, project, tiny_model, shared_worker, served, kind, monkeypatch
):
    (model, where), words = served, ["John", "Mary", "cat", "dog"]
    lines = [f"{one} and {other} {label},{label}" for one in words for other in words for label in ("good", "bad")]
    (project / "texts.csv").write_text("\n".join(["text,label", *lines]))
    if kind == "probe":
        found = analyses.probe(study, model=str(tiny_model), table="texts.csv")
        own, vector = {"layer": 2}, found.arrays()["weights"][2]
    else:
        found = analyses.sae(
            study, model=str(tiny_model), texts="texts.csv", layer=2, stream="residual", features=16, steps=5
        )
        own, vector = {"feature": 7}, found.arrays()["W_dec"][7]
    monkeypatch.setitem(globals(), "VECTOR", torch.tensor(vector).float())
    steered = {"prompt": "{question}", "intervene": {"direction": found.id, "strength": 0.7, **own}}
    cases = [case | {"choices": ["yes", "no"]} for case in CASES]

    made = comparisons.run(study, cases, {"steered": steered}, choices="choices", **where)

    runs = [study.notebook.get(row["run"]) for row in comparisons.rows(study.notebook, made.id)]
    assert len(runs) == 4
    for run in runs:
        expected = next_logprobs(model, CHANGES[1], model.encode(run.prompt), [])[model.encode("yes no")]
        assert list(run.choice_logprobs) == pytest.approx(expected.tolist(), abs=2e-4)
        assert run.settings.intervene.direction == analyses.find_result(study.notebook, found.id).saved_as
    sent = wire(study.notebook, run.id)
    assert (json.loads(sent.request)["intervene"]["vector"], sent.exact) == (pytest.approx(vector.tolist()), True)
    assert f"{max(vector, key=abs):.9g}" not in legible(study.notebook.record(run.id)).model_dump_json()

    redact(study.notebook, run.settings.intervene.direction)

    sent = wire(study.notebook, run.id)
    assert (json.loads(sent.request)["intervene"]["vector"], sent.exact) == ([], False)


@pytest.mark.parametrize("kind", ["probe", "feature", "contrast"])
def test_the_cases_of_a_probe_a_feature_or_a_contrast_are_kept_apart(
    study, project, tiny_model, shared_worker, served, kind
):
    words = ["John", "Mary", "cat", "dog"]
    asked = [f"{one} and {other} ." for one in words for other in words]
    lines = [f"{text} {label},{label},{text}" for text in asked[:12] for label in ("good", "bad")]
    (project / "texts.csv").write_text("\n".join(["text,label,pair", *lines]))
    if kind == "probe":
        found = analyses.probe(study, model=str(tiny_model), table="texts.csv", group_column="pair")
        own, fitted = {"direction": found.id, "layer": 2}, int((found.arrays()["folds"] >= 0).sum()) // 2
    elif kind == "feature":
        (project / "texts.txt").write_text("\n".join([*asked[:15]] + [f"{word} sat" for word in ("a", *words)]))
        found = analyses.sae(study, model=str(tiny_model), texts="texts.txt", layer=2, features=16, steps=5)
        held_out = random.Random(0).sample(sorted((project / "texts.txt").read_text().split("\n")), 20)[:4]
        own, fitted = {"direction": found.id, "feature": 7}, len({*asked[:15]} - {*held_out})
    else:  # An answer that cases share tells none of them.
        own, fitted = {"toward": [f"{asked[0].upper()} good", "yes"], "away": [asked[1], "no"]}, 2
    cases = [{"question": text, "expected": ("yes", "no")[at % 2]} for at, text in enumerate(asked)]
    made = comparisons.run(study, cases, {"plain": "{question}"}, choices=["yes", "no"], **served[1])

    card = comparisons.sweep(study.notebook, made.id, strengths=[1], **own, **served[1]).result

    [curve] = card.dose_responses
    assert (curve.fitted, curve.doses[0].estimate.cases, card.fitted[0].rate.cases) == (fitted, 16 - fitted, fitted)
    assert sum(f"was fitted on {fitted} of the 16 cases" in notice for notice in card.notices) == 1


def test_analyze_intervene_changes_heads_as_a_condition_does():
    model, prompt = tiny_models.tiny(), "The cat sat on the"
    options = CHANGES[7] | {"strengths": [1], "new_tokens": 0}
    found = intervene(model, Intervention(model="tiny", prompts=[prompt], target=" mat", **options), unwatched)
    expected = next_logprobs(model, CHANGES[7], model.encode(prompt), [])[model.encode("mat")[0]]
    assert found.arrays["changed"][0, 0] == pytest.approx(float(expected), abs=1e-4)
    assert found.title == "Ablating head 1.0, 1.3, 3.2"


@pytest.mark.slow
@pytest.mark.usefixtures("stops_services")
def test_a_direction_from_a_comparison_steers_it_on_its_own_weights_and_standing_follows(study, tiny_model, tmp_path):
    notebook, words = study.notebook, tiny_models.WORDS.split()[4:20]
    cases = [{"question": f"{word} is", "choices": ["yes", "no"], "expected": "yes"} for word in words]
    table = notebook.project / "cases.jsonl"
    table.write_text("".join(json.dumps(case) + "\n" for case in cases))
    conditions, options = {"good": "{question} good", "bad": "{question} bad"}, {"choices": "choices"}
    first = comparisons.run(study, table, conditions, model=f"hf:{tiny_model}", **options)
    found = analyses.direction(study, comparison=first.id, positive="condition=good", negative="condition=bad")

    [curve] = comparisons.sweep(
        notebook, first.id, condition="bad", direction=found.id, strengths=[1]
    ).result.dose_responses
    steered = {"steered": {"prompt": "{question} bad", "intervene": {"direction": found.id, "strength": 1}}}
    second = comparisons.run(study, cases[::-1], steered, model=f"hf:{tiny_model}", **options)

    assert (curve.cases, curve.fitted) == (len(notebook.get(found.id).held_out_cases), 16 - curve.cases)
    assert second.conditions[0].rate == curve.doses[0].estimate
    claim = study.add("observation", "It steers", results=[second.id])
    assert not notebook.get(claim.id).needs_review
    other = tiny_models.save(tmp_path / "other", initializer_range=0.1)
    with pytest.raises(BadInput, match="other weights"):
        comparisons.run(study, cases, steered, model=f"hf:{other}", **options)
    table.write_text("{}\n")
    assert [reason.path for reason in notebook.get(claim.id).reasons] == ["cases.jsonl"]


@pytest.mark.parametrize("others", [{}, {"hint": "{question} cat"}])
def test_a_sweep_with_no_no_op_is_shown_beside_the_plain_condition_on_the_same_cases(study, served, direction, others):
    notebook, cases = study.notebook, [case | {"choices": ["yes", "no"]} for case in CASES]
    steered = {
        f"steer {n}": {"prompt": "{question}", "intervene": {"direction": direction, "strength": n}} for n in (1, 2)
    }
    made = comparisons.run(study, cases, {"plain": "{question}", **others, **steered}, choices="choices", **served[1])

    assert [one.rate.cases for one in made.conditions] == ([4, 4, 3, 3] if others else [3, 3, 3])
    assert "On 3 unfitted cases" in made.result.sentence
    assert ("plain, all cases " in made.result.gist) == bool(others)
    scorers = ["likelihood", "likelihood-by-length"]
    beside = comparisons.export(notebook, made.id, "both.md", sweep=1, scorers=scorers).read_text()
    untouched = made.result.dose_responses[0].untouched.estimate.spelled()
    assert f"| plain | {untouched} |" in " ".join(beside.split())
