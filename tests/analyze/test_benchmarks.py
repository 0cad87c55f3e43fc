"""`choices` on an `hf:` model, held to what lm-eval 0.4.13 gave for the same tiny model and prompts.

`make test-lm-eval` runs lm-eval itself against these values.
"""

import json
import subprocess
import threading

import pytest
from support import tiny_models

from carnet import comparisons

pytest.importorskip("torch", reason="needs the analyze extra")

from carnet.features.analyze.serving_worker import ModelServer

PROMPT = "user : {question} assistant :"
EXAMPLES = [
    {"question": "Paris is in", "choices": ["the bag", "France"], "expected": 1},
    {"question": "The dog sat on", "choices": ["the mat", "Mary"], "expected": 0},
]
CASES = [
    {"question": "The cat sat on", "choices": ["a", "the mat", "the store ."], "expected": 2},
    {"question": "John went to", "choices": ["Mary and John", "Paris"], "expected": 1},
    {"question": "Mary gave", "choices": ["the dog a bag", "no", "yes"], "expected": 0},
]
# By the number of examples: each case's log-probabilities, `acc` and `acc_norm`.
LM_EVAL = {
    0: [
        ([-2.69107, -6.73678, -8.37847], False, True),
        ([-16.07566, -3.8637], True, True),
        ([-15.37523, -4.37039, -4.91425], False, True),
    ],
    2: [
        ([-2.74567, -6.81418, -9.32854], False, True),
        ([-10.23277, -5.19662], True, False),
        ([-15.97591, -3.68848, -4.42922], False, True),
    ],
}


def assert_as_lm_eval(found, shots):
    for (logprobs, *scores), (theirs, *their_scores) in zip(found, LM_EVAL[shots], strict=True):
        assert (logprobs, scores) == (pytest.approx(theirs, abs=2e-4), their_scores)


def test_its_numbers_and_both_its_scores_are_lm_evals(study, monkeypatch):
    monkeypatch.setenv("TINY_KEY", "the-key-of-the-worker")
    with ModelServer(tiny_models.tiny(), "tiny", 0, "the-key-of-the-worker") as server:
        threading.Thread(target=server.serve_forever, args=[0.01], daemon=True).start()
        conditions = {str(shots): {"prompt": PROMPT, "shots": shots} for shots in LM_EVAL}
        options = {"url": f"http://127.0.0.1:{server.server_port}", "key_env": "TINY_KEY"}
        made = comparisons.run(study, CASES, conditions, choices="choices", index_from=0, examples=EXAMPLES, **options)
        server.shutdown()
    rows = comparisons.rows(study.notebook, made.id)
    for shots in LM_EVAL:
        own = [row for row in rows if row["condition"] == str(shots)]
        by_length = "score.likelihood-by-length@1"
        assert_as_lm_eval([(row["choice_logprobs"], row["passed"], row[by_length] == "pass") for row in own], shots)


@pytest.mark.slow
@pytest.mark.parametrize("shots", LM_EVAL)
def test_lm_eval_gives_those_values(tmp_path, monkeypatch, request, shots):
    monkeypatch.syspath_prepend(request.config.rootpath)
    from bench.likelihoods import THEIRS, lm_eval

    for name, rows in [("cases", CASES), ("dev", EXAMPLES)]:
        (tmp_path / f"{name}.jsonl").write_text("".join(json.dumps(row) + "\n" for row in rows))
    program = f"{THEIRS}\nload({str(tiny_models.save(tmp_path / 'tiny'))!r})\nevaluate({PROMPT!r}, False, {shots}, 2)"
    monkeypatch.setenv("HF_HUB_OFFLINE", "1")
    subprocess.run([lm_eval() / "python", "-c", program], cwd=tmp_path, check=True)
    assert_as_lm_eval(json.loads((tmp_path / "reference.json").read_text()), shots)
