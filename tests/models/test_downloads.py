"""Downloads, from a mock of the hub."""

import json
from pathlib import Path

import pytest
from support.hub import COMMIT, NEXT_COMMIT, Hub
from support.model_server import DISCONNECT
from support.real_model import write_gguf


@pytest.fixture
def hub(model_server, monkeypatch, tmp_path):
    return Hub(model_server, monkeypatch, tmp_path)


@pytest.fixture
def weights(tmp_path):
    return write_gguf(tmp_path / "tiny.gguf").read_bytes()


def test_a_download_makes_no_notebook_and_is_a_job_where_there_is_one(carnet, project, hub, weights):
    hub.publish({"tiny-Q4_K_M.gguf": weights})

    assert carnet.json("models download", "lab/tiny")["name"] == "lab/tiny"
    assert list(project.iterdir()) == []

    carnet.json("new", "A study")
    carnet.json("models download", "lab/tiny")
    assert [(job["kind"], job["state"]) for job in carnet.json("jobs")] == [("download", "completed")]


def test_only_the_chosen_quantisation_is_fetched_and_its_revision_stays_pinned(carnet, hub, weights):
    hub.publish({"tiny-Q8_0.gguf": b"other", "tiny-UD-Q4_K_M.gguf": b"other", "tiny-Q4_K_M.gguf": weights})
    model = carnet.json("models download", "lab/tiny")
    hub.publish({"tiny-Q4_K_M.gguf": b"newer weights"}, NEXT_COMMIT)
    Path(model["path"]).unlink()

    again = carnet.json("models download", "https://huggingface.co/lab/tiny")

    assert (again["name"], again["revision"]) == ("lab/tiny", COMMIT)
    assert Path(again["path"]).read_bytes() == weights
    assert {request.path for request in hub.transfers} == {f"/lab/tiny/resolve/{COMMIT}/tiny-Q4_K_M.gguf"}
    assert carnet.json("log") == []
    carnet.json("models remove", "lab/tiny")
    assert not Path(again["path"]).exists()


@pytest.mark.parametrize("honours_ranges", [True, False])
def test_a_broken_download_goes_on_from_where_it_stopped(carnet, hub, weights, honours_ranges):
    hub.publish({"tiny.gguf": weights})
    hub.serve("tiny.gguf", weights[:100_000], DISCONNECT)
    assert "what arrived is kept" in carnet("models", "download", "lab/tiny").stderr
    assert carnet.json("models") == []
    hub.serve("tiny.gguf", weights[100_000:] if honours_ranges else weights, status=206 if honours_ranges else 200)

    model = carnet.json("models download", "lab/tiny")

    assert hub.transfers[-1].headers["Range"] == "bytes=100000-"
    assert Path(model["path"]).read_bytes() == weights


def test_bytes_that_are_not_those_listed_are_thrown_away(carnet, hub, weights, home):
    hub.publish({"tiny.gguf": weights})
    hub.serve("tiny.gguf", weights[:-1] + b"!")

    assert "arrived damaged" in carnet("models", "download", "lab/tiny").stderr
    assert not list(home.rglob("tiny.gguf*"))


def test_a_model_larger_than_the_free_disk_is_refused_before_any_of_it_is_fetched(carnet, hub):
    hub.publish({"tiny.gguf": b""}, size=10**18)

    assert "The disk is too full" in carnet("models", "download", "lab/tiny").stderr
    assert hub.transfers == []


@pytest.mark.skipif(not Path("/dev/full").exists(), reason="needs Linux's device that is always full")
def test_a_disk_that_fills_up_midway_is_named_and_a_retry_works(carnet, hub, weights, home):
    hub.publish({"tiny.gguf": weights})
    partial = home / "downloads" / "lab--tiny" / COMMIT / "tiny.gguf.part"
    partial.parent.mkdir(parents=True)
    partial.symlink_to("/dev/full")

    assert "the disk is full" in carnet("models", "download", "lab/tiny").stderr
    partial.unlink()
    assert carnet.json("models download", "lab/tiny")["size"] == len(weights)


def test_an_unknown_quantisation_lists_those_that_there_are(carnet, hub):
    hub.publish({"tiny-Q8_0.gguf": b"", "tiny-F16.gguf": b""})

    assert "It has: tiny-F16, tiny-Q8_0" in carnet("models", "download", "lab/tiny:Q2_K").stderr


def test_weights_that_nothing_here_can_serve_are_not_fetched(carnet, hub, home):
    hub.publish({"config.json": json.dumps({"architectures": ["Other"]}).encode(), "model.safetensors": b"weights"})

    result = carnet("models", "download", "lab/tiny", env={"PATH": str(home)})

    assert "Name a GGUF repository" in result.stderr
    assert not any("safetensors" in request.path for request in hub.transfers)


def test_an_mlx_download_takes_no_code_and_no_pickle(carnet, hub):
    hub.publish({"config.json": b"{}", "model.safetensors": b"w", "modeling.py": b"#", "pytorch_model.bin": b"p"})

    model = carnet.json("models download", "lab/tiny", "--format", "mlx")

    assert sorted(file.name for file in Path(model["path"]).iterdir()) == ["config.json", "model.safetensors"]
    assert "`carnet models remove lab/tiny`" in carnet("models", "download", "lab/tiny", "--format", "gguf").stderr


def test_a_listing_that_points_outside_its_folder_is_refused(carnet, hub):
    hub.publish({"../tiny.gguf": b""})

    assert "names a place outside it" in carnet("models", "download", "lab/tiny").stderr
    assert hub.transfers == []


def test_a_name_that_the_hub_lacks_is_a_clear_error(carnet, hub):
    result = carnet("models", "download", "lab/absent")

    assert result.returncode == 1
    assert "Check its name" in result.stderr
