import hashlib
import json
import random
import shutil
from pathlib import Path

import numpy as np
import pytest
from support.model_server import Script
from support.tiny_models import WORDS, tiny

from carnet import CarnetError, analyses
from carnet.base.progress import unwatched
from carnet.features.analyze.requests import Sandbox
from carnet.features.analyze.sae_files import CONFIG, WEIGHTS, read_config

torch = pytest.importorskip("torch", reason="needs the analyze extra")

from safetensors.torch import load_file, save_file  # noqa: E402

from carnet.features.analyze.autoencoder import Training, read_autoencoder  # noqa: E402
from carnet.features.analyze.loaded import Site  # noqa: E402
from carnet.features.analyze.sae_sandbox import sandbox  # noqa: E402

SAVED_BY_SAELENS = Path(__file__).with_name("sae")
TEXTS = [" ".join(random.Random(seed).choices(WORDS.split()[3:], k=5 + seed % 7)) for seed in range(40)]


def altered(folder, architecture="topk", weights=None, **config):
    shutil.copytree(SAVED_BY_SAELENS / architecture, folder, dirs_exist_ok=True)
    (folder / CONFIG).write_text(json.dumps(json.loads((folder / CONFIG).read_text()) | config))
    save_file(load_file(folder / WEIGHTS) | (weights or {}), folder / "new")
    (folder / "new").replace(folder / WEIGHTS)
    return folder


def lossless(folder, shift=0.0, **metadata):
    """Its features are each number's positive and negative parts. With a shift, it errs by the token's mean."""
    folder.mkdir(exist_ok=True)
    both = torch.cat([torch.eye(32), -torch.eye(32)])
    weights = {"W_enc": both.T.contiguous(), "W_dec": both @ (torch.eye(32) + shift)}
    save_file(weights | {"b_enc": torch.zeros(64), "b_dec": torch.zeros(32)}, folder / WEIGHTS)
    metadata = {"hook_name": "blocks.1.hook_resid_post", "model_name": "tiny-llama"} | metadata
    (folder / CONFIG).write_text(json.dumps({"d_in": 32, "d_sae": 64, "metadata": metadata}))
    return folder


def run(folder=None, **fields):
    return sandbox(tiny(), Sandbox(model="any", **fields), unwatched, TEXTS, [], folder and str(folder))


def notes(findings):
    return " ".join(block.text for block in findings.blocks if block.block == "note")


def assert_outputs(folder, architecture):
    expected = json.loads((SAVED_BY_SAELENS / architecture / "expected.json").read_text())
    sae = read_autoencoder(folder, read_config(folder))
    features = sae.encode(torch.tensor(expected["x"]))
    np.testing.assert_allclose(features, expected["features"], atol=1e-5)
    np.testing.assert_allclose(sae.decode(features), expected["reconstruction"], atol=1e-5)


@pytest.mark.parametrize("architecture", ["standard", "jumprelu", "topk"])
def test_an_autoencoder_gives_the_outputs_that_saelens_gave(architecture):
    assert_outputs(SAVED_BY_SAELENS / architecture, architecture)


def test_a_file_from_before_version_6_gives_them_too(tmp_path):
    folder = altered(tmp_path / "old", weights={"scaling_factor": torch.ones(24)})
    flat = {"d_in": 8, "d_sae": 24, "hook_point": "blocks.6.hook_mlp_out", "normalize_activations": False}
    (folder / CONFIG).write_text(json.dumps(flat | {"activation_fn_str": "topk", "activation_fn_kwargs": {"k": 4}}))

    assert_outputs(folder, "topk")
    assert read_config(folder).hook == ("mlp", 6)


def test_features_are_rescaled_by_the_decoders_norms_where_the_file_says_so(tmp_path):
    saved = load_file(SAVED_BY_SAELENS / "topk" / WEIGHTS)
    folder = altered(tmp_path / "sae", weights={"W_dec": saved["W_dec"] * torch.arange(1, 25)[:, None]})
    altered_config = read_config(folder).model_copy(update={"rescale_acts_by_decoder_norm": True, "k": 24})
    plain, rescaled = (
        read_autoencoder(folder, config)
        for config in (read_config(folder).model_copy(update={"k": 24}), altered_config)
    )
    x = torch.randn(5, 8, generator=torch.Generator().manual_seed(0))

    np.testing.assert_allclose(rescaled.encode(x), plain.encode(x) * plain.W_dec.norm(dim=1), atol=1e-4)
    np.testing.assert_allclose(rescaled.decode(rescaled.encode(x)), plain.decode(plain.encode(x)), atol=1e-4)


@pytest.mark.parametrize(
    ("changes", "message"),
    [
        ({"architecture": "gated"}, "architecture"),
        ({"normalize_activations": "layer_norm"}, "normalize_activations"),
        ({"k": 25}, "without a k from 1 to 24"),
        ({"d_sae": 20}, r"no finite W_enc of shape \[8, 20\]"),
        ({"metadata": {"hook_name": "blocks.1.attn.hook_z"}}, "reads blocks.1.attn.hook_z"),
        ({"weights": {"b_dec": torch.full([8], torch.nan)}}, "no finite b_dec"),
        ({"weights": {"finetuning_scaling_factor": torch.full([24], 2.0)}}, "does not know how to apply"),
    ],
)
def test_a_file_whose_arithmetic_is_not_known_is_refused(tmp_path, changes, message):
    folder = altered(tmp_path / "sae", weights=changes.get("weights"))
    config = json.loads((folder / CONFIG).read_text()) | {name: changes[name] for name in changes.keys() - {"weights"}}
    (folder / CONFIG).write_text(json.dumps(config))

    with pytest.raises(CarnetError, match=message):
        (read_config(folder).hook, read_autoencoder(folder, read_config(folder)))


def test_an_autoencoder_of_another_model_is_refused_with_that_models_name():
    with pytest.raises(CarnetError, match=r"reads 8 numbers a token, and tiny-llama has 32.*gpt2"):
        run(SAVED_BY_SAELENS / "topk")


def test_a_lossless_autoencoder_measures_as_one_and_its_top_examples_are_the_strongest_tokens(tmp_path):
    found = run(lossless(tmp_path / "sae"), show=[3])

    assert found.values["error"] < 1e-9
    assert (found.values["layer"], found.values["active"]) == (2, 32)
    assert found.values["losses"]["reconstructed"] == pytest.approx(found.values["losses"]["untouched"], abs=1e-4)
    model, site = tiny(), Site("residual", 2)
    peaks = [model.read([1, *model.encode(text)], [site])[site][1:, 3].max(0) for text in TEXTS]
    np.testing.assert_allclose(found.arrays["top_values"][3], sorted(peak.values for peak in peaks)[:-4:-1], atol=1e-4)
    text, peak = max(zip(TEXTS, peaks, strict=True), key=lambda pair: pair[1].values)
    [shaded] = [block for block in found.blocks if block.block == "tokens"]
    assert max(shaded.tokens, key=lambda token: token.shade).text.strip() == text.split()[peak.indices]


@pytest.mark.parametrize("said", [None, True, False])
def test_each_tokens_mean_is_taken_off_where_the_file_says_so_or_the_fit_shows_it(tmp_path, said):
    stated = {"model_from_pretrained_kwargs": {} if said is None else {"center_writing_weights": said}}

    found = run(lossless(tmp_path / "sae", shift=0.5, **stated))

    assert (found.values["error"] < 1e-6) == ("mean is taken off" in notes(found)) == (said is not False)


@pytest.mark.parametrize(("k", "penalty"), [(2, 0), (None, 1)])
def test_training_recovers_planted_directions_at_any_scale(k, penalty):
    torch.manual_seed(0)
    planted = torch.nn.functional.normalize(torch.randn(12, 32))
    activations = 500 + 100 * (torch.rand(4000, 12) * (torch.rand(4000, 12) < 0.08)) @ planted
    training = Training(activations, torch.device("cpu"), 48, k, penalty, seed=0)

    list(training.steps(600))

    sae = training.result()
    assert (planted @ sae.W_dec.T).max(1).values.min() > 0.9
    assert (sae.decode(sae.encode(activations)) - activations).square().mean() < 0.1 * activations.var(0).mean()


def test_training_is_repeatable_and_counts_the_features_that_never_fire():
    first, again, other = (run(features=600, k=1, steps=20, seed=seed) for seed in (0, 0, 1))

    assert first.values == again.values != other.values
    assert first.values["active"] <= 1
    assert first.values["dead"] == (first.arrays["top_values"][:, 0] == 0).sum() > 250


def test_a_folder_of_the_project_is_loaded(study, project, tiny_model, shared_worker):
    lossless(project / "sae")
    (project / "texts.txt").write_text("\ufeff" + "\r\n\r\n".join([*TEXTS, TEXTS[0]]))

    result = analyses.sae(study, model=str(tiny_model), texts="texts.txt", folder="sae")

    assert result.error < 1e-9
    assert (result.card.inputs["folder"], result.card.inputs.get("steps")) == ("sae", None)
    assert any("1 empty or repeated texts" in getattr(block, "text", "") for block in result.card.shown)
    with pytest.raises(CarnetError, match="trained on residual 2"):
        analyses.sae(study, model=str(tiny_model), texts="texts.txt", folder="sae", layer=1)


def test_one_autoencoder_of_a_repository_is_fetched_from_the_hub(
    carnet, model_server, tiny_model, shared_worker, tmp_path
):
    commit, files = (
        "a" * 40,
        {f"layer1/{path.name}": path.read_bytes() for path in lossless(tmp_path / "sae").iterdir()},
    )
    model_server.serve_json("/api/models/lab/saes", {"id": "lab/saes", "sha": commit})
    tree = [
        {"type": "file", "path": name, "oid": "0", "size": len(data)}
        | {"lfs": {"oid": hashlib.sha256(data).hexdigest(), "size": len(data), "pointerSize": 1}}
        for name, data in files.items()
    ]
    model_server.serve_json(f"/api/models/lab/saes/tree/{commit}?recursive=true&expand=false", tree)
    model_server.routes |= {f"/lab/saes/resolve/{commit}/{name}": Script([data]) for name, data in files.items()}
    env = {"HF_ENDPOINT": model_server.url, "HF_HOME": str(tmp_path / "hf"), "HF_TOKEN": ""}

    result = carnet.json("analyze sae", "--model", tiny_model, "--hub", "lab/saes/layer1", env=env)
    missing = carnet("analyze", "sae", "--model", tiny_model, "--hub", "lab/saes", env=env)

    assert result["error"] < 1e-9
    assert ["Autoencoder", f"lab/saes/layer1@{commit}"] in result["card"]["shown"][0]["facts"]
    assert "Its autoencoders are in: layer1." in missing.stderr
