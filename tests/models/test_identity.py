import pytest
from support.model_server import DONE, ModelServer, content, finish, usage

import carnet as library

DIGEST = "ab" * 32


def as_ollama(server, quantisation="Q4_K_M"):
    server.serve_json("/v1/models", {"data": [{"id": "smol:latest", "owned_by": "library"}]})
    server.serve_json("/api/version", {"version": "0.24.0"})
    shown = {"modelfile": f"FROM /blobs/sha256-{DIGEST}\n", "details": {"quantization_level": quantisation}}
    server.serve_json("/api/show", shown | {"template": "{{ .Prompt }}"})
    server.serve_json("/api/ps", {"models": [{"name": "smol:latest", "context_length": 2048}]})


def test_a_server_that_tells_nothing_leaves_everything_unknown_and_is_asked_nothing(carnet, model_server):
    run = carnet.json("run", "Hello?", "--url", model_server.url)

    assert set(run["identity"].values()) == {None}
    assert [request.path for request in model_server.requests] == ["/health", "/v1/models", "/v1/chat/completions"]
    assert carnet("show", run["id"]).stdout.count(": unknown") == 6


def test_show_gives_the_identity_part_by_part_and_marks_what_is_unknown(carnet, study, model_server):
    as_ollama(model_server)
    model_server.send(content("Yes."), finish("stop"), usage(9, 2), DONE)
    run = library.run(study, "Hello?", url=model_server.url, system="Be brief.", extra={"top_p": 0.9})

    shown = carnet("show", run.id).stdout

    assert f"Weights: SHA-256 {DIGEST} · Revision: unknown · Quantisation: Q4_K_M" in shown
    assert 'thinking default · temperature 0 · seed 0 · limit 2,048 · {"top_p": 0.9}' in shown
    assert all(words in shown for words in ("Be brief.", "9 tokens in · 2 tokens out", "s to the first token"))


def test_a_revision_on_the_same_name_with_other_weights_says_so(study, model_server):
    as_ollama(model_server)
    first = library.run(study, "Hello?", url=model_server.url)
    same = library.run(study, revise=first.id)
    as_ollama(model_server, "Q8_0")

    other = library.run(study, revise=first.id)

    assert (first.identity.weights_sha256, first.identity.context) == (DIGEST, 2048)
    assert same.notices == []
    assert other.notices == ["The model differs from that of the run it revises: quantisation Q4_K_M → Q8_0."]


def test_a_follow_up_on_another_model_says_so_and_claims_no_difference_in_what_is_unknown(study, model_server):
    as_ollama(model_server)
    first = library.run(study, "Hello?", url=model_server.url)

    with ModelServer(["large"]) as other:
        second = library.run(study, "And?", follow_up=first.id, url=other.url)

    assert second.notices[0] == "The model differs from that of the run it follows: name smol → large."


@pytest.mark.parametrize("told", [[], {"default_generation_settings": {"n_ctx": "large"}}, {"chat_template": 3}])
def test_nonsense_from_a_server_is_unknown_and_stops_no_run(study, model_server, told):
    model_server.serve_json("/v1/models", {"data": [{"id": "m", "owned_by": "llamacpp"}]})
    model_server.serve_json("/props?model=m", told)

    run = library.run(study, "Hello?", url=model_server.url)

    assert (run.state, run.identity.known()) == ("completed", {})


@pytest.mark.parametrize(
    ("prompt", "read", "notice"),
    [
        ("a b " * 1200, 2048, "it read 2,048 tokens of 2,400 words"),
        ("雪" * 9000, 2048, "it read 2,048 tokens, its whole context"),
        ("a b " * 500, 1030, None),
        ("a b " * 500, 0, None),
    ],
    ids=["fewer tokens than words", "no spaces", "whole", "no count"],
)
def test_a_prompt_that_was_silently_cut_is_flagged(study, model_server, prompt, read, notice):
    as_ollama(model_server)
    model_server.send(content("Yes."), finish("stop"), usage(read, 2), DONE)

    run = library.run(study, prompt, url=model_server.url)

    assert [notice in each for each in run.notices] == ([True] if notice else [])
