"""Which build serves, and what is said of it. The GPU builds are stand-ins: none can run here."""

import platform
import sys

import pytest

from carnet.base.errors import Unavailable
from carnet.base.progress import unwatched
from carnet.features.models import embedded
from carnet.features.models.builds import AVX2, CUDA, PORTABLE, Build

WITH_AVX2 = {"sse3", "avx2", "bmi2", "f16c", "fma"}


@pytest.fixture
def machine(home, monkeypatch):
    def machine(flags=WITH_AVX2, libraries=("gomp",), system=("linux", "x86_64"), lists="", missing=None):
        def install(build, watch):
            if build == missing:
                raise Unavailable("No build fits the driver.")

        with monkeypatch.context() as patch:
            patch.setattr(sys, "platform", system[0])
            patch.setattr(platform, "machine", lambda: system[1])
            patch.setattr(embedded, "users_program", lambda *_: None)
            patch.setattr(embedded, "cpu_flags", lambda: flags)
            patch.setattr(embedded.ctypes.util, "find_library", lambda name: name in libraries)
            patch.setattr(embedded.processes, "output_of", lambda _: f"Available devices:\n  {lists}\n")
            patch.setattr(Build, "install", install)
            patch.setattr(Build, "name", "llama.cpp")
            return embedded.llama_server(unwatched)

    return machine


NVIDIA = {"libraries": ("gomp", "cuda")}


@pytest.mark.parametrize(
    ("has", "build", "says"),
    [
        ({}, AVX2, "CPU (AVX2). No NVIDIA, AMD or Apple GPU was found"),
        ({"flags": {"sse3", "avx"}}, PORTABLE, "has no AVX2"),
        ({"libraries": ()}, PORTABLE, "libgomp"),
        ({"system": ("darwin", "arm64"), "lists": "MTL0: Apple M2 (10922 MiB, 10922 MiB free)"}, PORTABLE, "Apple M2"),
        (NVIDIA | {"lists": "CUDA0: NVIDIA L4 (22478 MiB, 22000 MiB free)"}, CUDA, "NVIDIA L4"),
        (NVIDIA | {"lists": "BLAS: MKL (0 MiB, 0 MiB free)"}, AVX2, "GPU is not used: llama.cpp does not list it"),
        (NVIDIA | {"missing": CUDA}, AVX2, "GPU is not used: No build fits the driver"),
    ],
)
def test_the_build_suits_the_machine_and_the_reason_is_given(machine, has, build, says):
    runtime = machine(**has)

    assert runtime.build == build
    assert says in runtime.why
