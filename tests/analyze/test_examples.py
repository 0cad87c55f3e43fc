"""The ready examples on real models. These check the workflow: their numbers are no findings."""

import pytest

from carnet import analyses
from carnet.features.analyze.methods import METHODS
from carnet.views.figure import Figure
from carnet.views.vega import to_svg

MODELS = ["openai-community/gpt2", "HuggingFaceTB/SmolLM2-135M-Instruct"]


@pytest.fixture(params=MODELS)
def example(request, study, shared_worker):
    pytest.importorskip("torch", reason="needs the analyze extra")

    def run(method, **changes):
        result = getattr(analyses, method)(study, **{**METHODS[method].example, "model": request.param, **changes})
        figures = [block for block in result.card.shown if isinstance(block, Figure)]
        assert figures
        assert all("aria-label" in to_svg(figure.spec()) for figure in figures)
        return result

    return run


@pytest.mark.slow
def test_the_probe_beats_its_controls_and_can_be_steered_along(example):
    probe = example("probe")
    steered = example("intervene", toward=[], away=[], direction=probe.id, controls=2, new_tokens=0)

    assert probe.scores["accuracy"]["value"] > max(each["accuracy"]["high"] for each in probe.controls.values())
    assert steered.layer == probe.layer


@pytest.mark.slow
def test_steering_toward_the_contrast_favours_the_target(example):
    result = example("intervene")

    assert result.effects[-1]["change"] > result.effects[0]["change"]
    assert result.arrays()["no_op"] == pytest.approx(result.arrays()["untouched"], abs=1e-3)


@pytest.mark.slow
def test_the_autoencoder_beats_principal_components_and_can_be_steered_with(example):
    sae = example("sae")
    steered = example("intervene", toward=[], away=[], direction=sae.id, feature=0, controls=2, new_tokens=0)

    assert sae.error < sae.control_error
    assert sae.losses["reconstructed"] < sae.losses["mean"]
    assert steered.layer == sae.layer


@pytest.mark.model
def test_a_served_models_greedy_tokens_are_its_likeliest(study, real_model):
    result = analyses.tokens(study, **METHODS["tokens"].example, url=real_model.url, max_tokens=8)

    tokens = result.answers[0]["tokens"]
    assert tokens
    assert all(token["text"] == token["alternatives"][0]["text"] for token in tokens)
