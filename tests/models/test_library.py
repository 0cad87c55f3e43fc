import hashlib
import json

import pytest
from support.commands import eventually
from support.real_model import SMALL_MODEL, write_gguf

import carnet as library
from carnet.base.progress import unwatched
from carnet.features.models import library as shelf
from carnet.features.models.models import memory_needed, suggestions_for


def test_a_part_of_a_models_name_is_answered_with_the_whole(study, project):
    library.models.add(study.notebook, write_gguf(project / "Tiny-360M-Instruct.gguf"))

    with pytest.raises(library.CarnetError, match=r"Did you mean Tiny-360M-Instruct\?"):
        library.models.start(study.notebook, "360m")
    with pytest.raises(library.CarnetError, match=r"Did you mean Tiny-360M-Instruct\?"):
        library.run(study, "Hello", model="360m")


def test_an_added_file_is_listed_with_its_size_digest_and_fit_and_stays_when_removed(carnet, project):
    file = write_gguf(project / "my model é.gguf")

    carnet.json("models add", file.name)
    [model] = carnet.json("models")

    assert (model["name"], model["path"], model["size"]) == ("my-model", str(file), file.stat().st_size)
    assert model["sha256"] == hashlib.sha256(file.read_bytes()).hexdigest()
    assert (model["quantisation"], model["context"], model["fits"]) == ("Q4_K_M", 4096, True)
    carnet.json("models remove", "my-model")
    assert carnet.json("models list") == []
    assert file.exists()


@pytest.mark.parametrize("kept", [0, 3, 40, 100_000])
def test_a_file_that_is_cut_short_is_refused(notebook, project, kept):
    file = write_gguf(project / "cut.gguf")
    file.write_bytes(file.read_bytes()[:kept])

    with pytest.raises(library.CarnetError, match="not a whole GGUF model"):
        library.models.add(notebook, file)

    assert library.models.list_models(notebook) == []


def test_a_folder_gives_its_one_model_and_names_the_choices_when_there_are_several(notebook, project):
    write_gguf(project / "one-Q5_K_M.gguf")
    write_gguf(project / "mmproj-F16.gguf")
    assert library.models.add(notebook, project).name == "one-Q5_K_M"

    write_gguf(project / "two-Q5_K_M.gguf")
    with pytest.raises(library.CarnetError, match="It has: one-Q5_K_M, two-Q5_K_M"):
        library.models.add(notebook, project)


def test_a_split_model_needs_all_its_files(notebook, project):
    first = write_gguf(project / "big-00001-of-00002.gguf")
    with pytest.raises(library.CarnetError, match="missing, whole or in part"):
        library.models.add(notebook, first)

    write_gguf(project / "big-00002-of-00002.gguf")
    model = library.models.add(notebook, first)

    assert (model.name, model.size) == ("big", 2 * first.stat().st_size)


def test_weights_that_changed_on_disk_get_a_new_digest_before_they_are_served(notebook, project):
    before = library.models.add(notebook, write_gguf(project / "tuned.gguf"))
    file = write_gguf(project / "tuned.gguf", seed=1)

    after = shelf.up_to_date(shelf.get("tuned"), unwatched)

    assert before.sha256 != after.weights.sha256 == hashlib.sha256(file.read_bytes()).hexdigest()


def test_a_context_longer_than_the_model_was_trained_on_is_refused(carnet, project):
    carnet.json("models add", write_gguf(project / "small.gguf"))

    assert carnet.json("models context", "small", 1024)["context"] == 1024
    assert "at most 4,096" in carnet("models", "context", "small", 5000).stderr


def test_an_mlx_folder_without_its_server_says_how_to_get_one(carnet, project, home):
    (project / "config.json").write_text(json.dumps({"quantization": {"bits": 4}}))
    (project / "model.safetensors").write_bytes(b"weights")
    assert carnet.json("models add", ".", "--name", "apple")["quantisation"] == "4-bit"

    result = carnet("models", "start", "apple", env={"PATH": str(home)})

    assert "pip install mlx-lm" in result.stderr


def test_a_users_own_llama_server_comes_first(carnet, project, home, stops_services):
    own = project / "llama-server"
    own.write_text("#!/bin/sh\necho 'error: this is the server on PATH' >&2; exit 3\n")
    own.chmod(0o755)
    carnet.json("models add", write_gguf(project / "small.gguf"))

    result = carnet("models", "start", "small", env={"PATH": str(project)})

    assert "this is the server on PATH" in result.stderr
    assert not (home / "runtimes").exists()


def test_a_start_that_is_cancelled_leaves_nothing_running(carnet, notebook, study, project, stops_services):
    own = project / "llama-server"
    own.write_text("#!/bin/sh\nexec /bin/sleep 300\n")
    own.chmod(0o755)
    library.models.add(notebook, write_gguf(project / "slow.gguf"))
    starting = carnet.start("models", "start", "slow", env={"PATH": str(project)})
    [endpoint] = eventually(lambda: library.endpoints.list_endpoints(notebook))
    assert (endpoint.ready, endpoint.reason) == (False, "It is still starting.")

    assert library.cancel(notebook, library.jobs(notebook)[0].id).state == "cancelled"

    assert starting.wait(20) == 1
    assert library.endpoints.list_endpoints(notebook) == []


@pytest.mark.parametrize("gigabytes", [1, 8, 16, 64])
def test_suggestions_fit_the_memory_and_one_of_them_thinks(gigabytes):
    small, *others = suggestions_for(gigabytes * 10**9)

    assert small.name == SMALL_MODEL
    assert any(model.thinks for model in others)
    assert gigabytes == 1 or all(memory_needed(model.size) <= gigabytes * 10**9 for model in others)


@pytest.mark.parametrize(
    "command",
    ["models start", "models stop", "models download a/b", "endpoints add lab 127.0.0.1:1", "pools stop lab"],
)
def test_an_agent_may_start_nothing_and_change_no_setting(carnet, command):
    assert "Only a person" in carnet(*command.split(), env={"CARNET_AGENT": "assistant"}).stderr
