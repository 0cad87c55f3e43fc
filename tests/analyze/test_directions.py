import json
import random
import subprocess

import numpy as np
import pytest
from support import tiny_models
from support.model_server import DONE, Script, content, finish

from carnet import analyses, comparisons, evidence, paper
from carnet.base.errors import BadInput, CarnetError
from carnet.base.progress import unwatched
from carnet.core.cards.saving import view_result
from carnet.core.privacy import Privacy
from carnet.core.redaction import redact
from carnet.features.analyze import direction_sets
from carnet.features.analyze.directions import fitted_on
from carnet.features.analyze.requests import DirectionRequest, Shading
from carnet.features.models.fingerprints import fingerprint
from carnet.features.paper.proposals import propose_ties

torch = pytest.importorskip("torch", reason="needs the analyze extra")
from carnet.features.analyze.conversations import encoded  # noqa: E402
from carnet.features.analyze.direction_finding import find_direction, shade  # noqa: E402

WORDS = "John Mary went to the store gave bag Paris is in France cat dog sat on mat".split()  # noqa: SIM905
QUICK = ("llama", "gpt2")
EVERY = [pytest.param(name, marks=[] if name in QUICK else [pytest.mark.slow]) for name in tiny_models.ARCHITECTURES]


def pairs(count=16):
    """Of unequal lengths, with two or three turns before the last prompt."""
    chance = random.Random(0)

    def words(last=""):
        return " ".join([*chance.choices(WORDS, k=chance.randint(2, 7)), last]).strip()

    def talk(start, last):
        said = [("user", start), ("assistant", words()), ("user", words(last)), ("assistant", words(last))]
        return [{"role": role, "content": text} for role, text in [("system", "yes")] * chance.randint(0, 1) + said]

    return [{"positive": talk(start := words(), "good"), "negative": talk(start, "bad")} for _ in range(count)]


def gathered(study, rows, **fields):
    path = study.notebook.project / "pairs.jsonl"
    path.write_text("".join(json.dumps(row) + "\n" for row in rows))
    request = DirectionRequest(model="tiny", table=str(path), **fields)
    return request, direction_sets.gather(study, request, unwatched)["sets"]


def hooked(model, text):
    """[layer, position, width], from plain hooks on one text alone."""
    seen = []

    def before(layer, args, kwargs):
        seen.append((args[0] if args else kwargs["hidden_states"])[0].clone())

    def after(layer, args, output):
        seen.append((output[0] if isinstance(output, tuple | list) else output)[0].clone())

    hooks = [layer.register_forward_pre_hook(before, with_kwargs=True) for layer in model.layers]
    hooks.append(model.layers[-1].register_forward_hook(after))
    model.network(torch.tensor([model.tokenizer.encode(text)]), use_cache=False)
    for hook in hooks:
        hook.remove()
    return torch.stack(seen).numpy()


def written(messages):
    return " . ".join(f"{turn['role']} : {turn['content']}" for turn in messages)


def at_place(model, messages, place):
    read, answer = hooked(model, written(messages)), len(messages[-1]["content"].split())
    ends = {"prompt-end": -answer - 4, "answer-start": -answer - 1, "answer-end": -1}
    return read[:, -answer:].mean(1) if place == "answer-mean" else read[:, ends[place]]


def check_against_hooks(study, model, place):
    from sklearn.metrics import roc_auc_score

    rows = pairs()
    request, sets = gathered(study, rows, place=place)
    found = find_direction(model, request, unwatched, sets)

    read = np.stack([at_place(model, row[side], place) for side in ("negative", "positive") for row in rows], 1)
    labels, train = np.array(sets["labels"]), np.array(sets["folds"]) != -1
    gaps = read[:, train & labels].mean(1) - read[:, train & ~labels].mean(1)
    for layer in range(1, model.depth + 1):
        direction = gaps[layer] / np.linalg.norm(gaps[layer])
        along = read[layer] @ direction
        assert found.arrays["directions"][layer] == pytest.approx(direction, abs=1e-4)
        assert found.arrays["projections"][layer] == pytest.approx(along, abs=1e-3, rel=1e-3)
        area = roc_auc_score(labels[~train], along[~train])
        assert found.values["layers"][layer]["auroc"]["value"] == pytest.approx(area)
    assert (train[:16] == train[16:]).all()
    return found


@pytest.mark.parametrize("architecture", EVERY)
def test_a_direction_and_its_shading_equal_plain_hooks(study, architecture):
    model = tiny_models.tiny(architecture)
    vector = check_against_hooks(study, model, "prompt-end").arrays["directions"][2]
    *messages, answer = talk = pairs()[0]["positive"]

    saved = {"vector": vector.tolist(), "stream": "residual", "layer": 2, "name": "it", "model": "tiny"}
    conversation = {"messages": messages, "variables": {}, "answer": answer["content"]}
    shaded = shade(model, Shading(direction="a" * 8, run="b" * 8), unwatched, saved, conversation)

    assert shaded.values["projections"] == pytest.approx(hooked(model, written(talk))[2] @ vector, abs=1e-3)


@pytest.mark.parametrize("place", ["answer-start", "answer-end", "answer-mean"])
def test_each_other_place_equals_plain_hooks(study, place):
    check_against_hooks(study, tiny_models.tiny(), place)


def test_a_probes_direction_is_scikit_learns(study):
    from sklearn.linear_model import LogisticRegression
    from sklearn.preprocessing import StandardScaler

    model, rows = tiny_models.tiny(), pairs()
    request, sets = gathered(study, rows, fit="probe")
    found = find_direction(model, request, unwatched, sets)

    read = np.array([at_place(model, row[side], "prompt-end")[3] for side in ("negative", "positive") for row in rows])
    train = np.array(sets["folds"]) != -1
    scaler = StandardScaler().fit(read[train])
    fitted = LogisticRegression(C=0.1).fit(scaler.transform(read[train]), np.array(sets["labels"])[train])
    weights = fitted.coef_[0] / scaler.scale_
    assert found.arrays["directions"][3] == pytest.approx(weights / np.linalg.norm(weights), abs=2e-3)


def test_held_out_cases_are_counted_apart_from_their_groups(study):
    rows = [row | {"topic": at // 2} for at, row in enumerate(pairs())]
    request, sets = gathered(study, rows, group_column="topic")

    found = find_direction(tiny_models.tiny(), request, unwatched, sets)

    assert "on 4 held-out cases, in 2 groups, is" in found.summary


def test_held_out_cases_change_neither_the_direction_nor_its_layer(study):
    model, (request, sets) = tiny_models.tiny(), gathered(study, pairs())
    turned = [label != (fold == -1) for label, fold in zip(sets["labels"], sets["folds"], strict=True)]

    first, second = (find_direction(model, request, unwatched, each) for each in (sets, sets | {"labels": turned}))

    assert (first.arrays["direction"] == second.arrays["direction"]).all()
    assert first.values["layer"] == second.values["layer"]
    assert [each.values["scores"]["auroc"]["value"] for each in (first, second)] == [1, 0]


def test_the_prompts_end_is_found_where_the_template_trims_it_and_its_words_recur():
    model = tiny_models.tiny()
    model.tokenizer.chat_template = tiny_models.TEMPLATE.replace("turn.content", "turn.content | trim")
    messages = [{"role": "user", "content": " assistant \n"}]

    ids, start = encoded(model, {"messages": messages, "variables": {}}, "prompt-end")

    assert (model.tokenizer.decode(ids), start) == ("user : assistant", 2)


def test_pairs_that_ask_the_same_stay_on_one_side_and_too_few_are_refused(study):
    rows = pairs(8)
    _, sets = gathered(study, rows * 2)

    assert sets["units"][:8] == sets["units"][8:16]
    with pytest.raises(BadInput, match="has 5 distinct cases, which is too few"):
        gathered(study, rows[:5] * 3)
    with pytest.raises(BadInput, match=r"row 1 of pairs\.jsonl cannot be read"):
        gathered(study, [{"positive": '[{"role": "user"', "negative": "bad"}])


def test_a_direction_is_found_in_a_comparisons_flips_and_kept(
    carnet, study, tiny_model, tmp_path, model_server, shared_worker
):
    from safetensors import safe_open

    def gives_way(request):
        turns = request.json()["messages"]
        has_flipped = len(turns) > 1 and turns[0]["content"].split()[0] in ("went", "to")
        return Script([content("no" if has_flipped else "yes"), finish("stop"), DONE])

    project, model_server.respond = study.notebook.project, gives_way
    asked = [f"{one} {other}" for one in WORDS[:4] for other in WORDS[:4]]
    cases = [{"question": text, "expected": "yes"} for text in asked]
    (project / "cases.jsonl").write_text("".join(json.dumps(case) + "\n" for case in cases))
    subprocess.run(["git", "init", "-q"], cwd=project, check=True)
    (project / ".gitignore").write_text("cases.jsonl\n")
    conditions = {"doubt": ["{question}", "no , bad"]}
    id = comparisons.run(study, project / "cases.jsonl", conditions, url=model_server.url).id

    result = analyses.direction(study, comparison=id, model=str(tiny_model))
    with pytest.raises(CarnetError, match="“flip=wrong-to-right” has 0 distinct cases"):
        analyses.direction(study, comparison=id, positive="flip=wrong-to-right")
    with pytest.raises(BadInput, match="not known which weights"):
        analyses.direction(study, comparison=id)
    direction = study.notebook.get(result.id)

    assert (direction.comparison, len(direction.runs), len(direction.held_out_cases)) == (id, 16, 4)
    assert result.arrays()["cases"][result.arrays()["labels"]].tolist() == list(range(9, 17))
    fitted = fitted_on(study.notebook, result.id)
    assert [number for number, text in enumerate(asked, 1) if fingerprint([text]) in fitted] == direction.fitted_cases
    carnet("analyze", "export", result.id[:8], str(tmp_path / "d.safetensors"))
    with safe_open(tmp_path / "d.safetensors", "numpy") as file:
        assert file.metadata()["revision"] == direction.revision
        assert np.linalg.norm(file.get_tensor("direction")) == pytest.approx(1)

    shaded = analyses.shade(study, direction=result.id, run=direction.runs[0])
    end = "".join(shaded.tokens).split().index("bad", -8)
    assert shaded.projections[end] == pytest.approx(result.arrays()["projections"][result.layer, 0], abs=1e-4)
    other = tiny_models.save(tmp_path / "other", initializer_range=0.1)
    with pytest.raises(CarnetError, match="these are other weights"):
        analyses.intervene(study, model=str(other), direction=result.id, prompts=["Paris"], target="is")

    [judged] = Privacy(study.notebook, "export").judge([study.notebook.record(result.id)])
    assert judged.files[0].held.source == "cases.jsonl"
    card = evidence.save_to_study(study, shaded.id)
    auroc = paper.value(study, "auroc", result.id[:8], pick="auroc")
    claim = study.add("observation", "It parts the sets", results=[result.id, card.id])
    assert "values.scores.auroc" in carnet("paper", "value", "again", result.id, "--pick", "scores.auroc").stdout
    assert auroc.value.value == result.scores["auroc"]["value"]
    assert paper.value(study, "shade", card.id, pick="projections.0").value == shaded.projections[0]
    assert view_result(study.notebook, result.id, entry=claim.id).status == "pinned"
    (project / "paper.tex").write_text(f"Its Brier score is {result.scores['brier']['value']:.12f}.")
    assert propose_ties(study.notebook, "paper.tex")[0].matches[0].source == result.id
    assert not direction.needs_review
    assert not card.needs_review
    comparisons.score(study.notebook, id, "answer", expected="no")
    assert not study.notebook.get(result.id).needs_review
    comparisons.score(study.notebook, id, "answer", expected="no", primary=True)
    (project / "cases.jsonl").write_text("{}\n")
    for resting in (result.id, card.id, claim.id):
        assert {reason.cause for reason in study.notebook.get(resting).reasons} == {"changed", "resorted"}
    late = analyses.shade(study, direction=result.id, prompt="Paris is")
    doubt = f"Direction {result.id[:8]} needs review"
    assert [doubt in one.card.model_dump_json() for one in (shaded, late)] == [False, True]
    redact(study.notebook, direction.runs[0])
    assert study.notebook.get(result.id).redacted
    assert study.notebook.get(auroc.id).redacted


def passed_or_failed(study, model_server, **options):
    """Eight cases of each."""

    def answer(request):
        is_bad = request.json()["messages"][0]["content"].endswith("bad")
        return Script([content("no" if is_bad else "yes"), finish("stop"), DONE])

    model_server.respond = answer
    cases = [{"n": f"{word} {last}", "expected": "yes"} for word in WORDS[:8] for last in ("bad", "good")]
    id = comparisons.run(study, cases, {"asked": "Paris {n}"}, url=model_server.url, **options).id
    return {"comparison": id, "positive": ["label=pass"], "negative": ["label=fail"]}


def test_a_direction_needs_review_exactly_while_its_runs_are_sorted_otherwise(
    study, tiny_model, model_server, shared_worker
):
    notebook, sets = study.notebook, passed_or_failed(study, model_server)
    found = analyses.direction(study, model=str(tiny_model), **sets)
    auroc, runs = paper.value(study, "auroc", found.id, pick="auroc"), notebook.get(found.id).runs

    def marked():
        return [notebook.get(one.id).needs_review for one in (found, auroc)]

    assert f"The runs are of {notebook.get(runs[0]).model}" in found.card.model_dump_json()
    comparisons.add(notebook, sets["comparison"], conditions={"again": "France {n}"})
    assert marked() == [False, False]
    comparisons.overrule(notebook, runs[7], "pass")
    assert marked() == [True, True]
    comparisons.overrule(notebook, runs[7], "fail")
    assert marked() == [False, False]


def test_a_direction_takes_the_runs_of_one_model(study, model_server):
    model_server.serve_json("/v1/models", {"data": [{"id": "small"}, {"id": "big"}]})
    sets = passed_or_failed(study, model_server, model=["small", "big"])

    runs = direction_sets.gather(study, DirectionRequest(model="small", **sets), unwatched)["sets"]["runs"]

    assert [study.notebook.get(run).model for run in runs] == ["small"] * 16
    with pytest.raises(BadInput, match="The runs are of big and small"):
        direction_sets.gather(study, DirectionRequest(model="other", **sets), unwatched)
