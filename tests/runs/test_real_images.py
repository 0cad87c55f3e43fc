"""SmolVLM under `transformers serve`, which `make test-images` installs."""

import os
import subprocess
from pathlib import Path

import httpx2
import pytest
from huggingface_hub import constants, snapshot_download
from PIL import Image
from support.commands import eventually

import carnet as library
from carnet.base import processes
from carnet.features.models.services import free_port

pytestmark = [pytest.mark.slow, pytest.mark.timeout(900)]
PROGRAM = Path(__file__).parents[2] / ".build" / "vision" / "bin" / "transformers"
MODEL = "HuggingFaceTB/SmolVLM-256M-Instruct"


@pytest.fixture
def url():
    snapshot_download(MODEL, allow_patterns=["*.json", "*.txt", "*.jinja", "model.safetensors"])
    port = free_port()
    quiet = {"HF_HUB_OFFLINE": "1", "HF_HUB_DISABLE_TELEMETRY": "1", "HF_HUB_CACHE": constants.HF_HUB_CACHE}
    command = [PROGRAM, "serve", MODEL, "--host", "127.0.0.1", "--port", str(port), "--dtype", "float32"]

    def answers():
        assert server.poll() is None
        try:
            return httpx2.get(f"http://127.0.0.1:{port}/health", trust_env=False).is_success
        except httpx2.HTTPError:
            return False

    with subprocess.Popen(command, env=os.environ | quiet, start_new_session=True) as server:
        try:
            eventually(answers, 300)
            yield f"http://127.0.0.1:{port}"
        finally:
            processes.end_tree(server.pid)


def test_the_model_sees_each_cases_image(study, project, url):
    # The model reads a tile for each 512 pixels once the long side is 2,048, so a strip is the least work.
    for colour in ("red", "blue"):
        Image.new("RGB", (256, 32), colour).save(project / f"{colour}.png")
    cases = [{"photo": f"{colour}.png", "expected": colour} for colour in ("red", "blue")]
    asking = {"images": "{photo}", "url": url, "model": MODEL, "max_tokens": 12, "concurrency": 1}

    done = library.comparisons.run(study, cases, {"plain": "What colour is this? Answer in one word."}, **asking)

    rows = list(library.comparisons.rows(study.notebook, done.id))
    assert ["red" in rows[0]["answer"].lower(), "blue" in rows[1]["answer"].lower()] == [True, True], rows
