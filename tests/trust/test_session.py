"""A session of every feature, with made-up keys in its environment and all of its processes traced."""

import os
import subprocess
import sys
from pathlib import Path

import pytest
from support.model_server import ModelServer
from support.on_disk import git
from support.steps import needs_strace
from trust.searching import TRACE, beyond_its_own, holders
from trust.tour import KEY_VARIABLE

KEYS = {KEY_VARIABLE: "made-up-4711-alpha", "OPENAI_API_KEY": "made-up-4711-beta"}
pytestmark = needs_strace


@pytest.fixture
def traced(project, tmp_path):
    """Whatever heeds a proxy, or looks for the hub, is led to a mock that the traced processes did not open."""
    (tmp_path / "tmp").mkdir()
    with ModelServer() as outside:
        led = dict.fromkeys(["http_proxy", "https_proxy", "all_proxy", "HF_ENDPOINT"], outside.url)
        own = {"no_proxy": "127.0.0.1", "TMPDIR": str(tmp_path / "tmp"), "HF_HOME": str(tmp_path / "hf")}
        inherited = {name: value for name, value in os.environ.items() if not name.lower().endswith("_proxy")}
        environment = inherited | led | own | KEYS | {"PYTHONPATH": str(Path(__file__).parents[1])}

        def run(*arguments):
            trace = tmp_path / "trace"
            command = [*TRACE, "-s", "0", "-o", trace, sys.executable, *arguments]
            done = subprocess.run(command, cwd=project, env=environment, capture_output=True, text=True)
            assert done.returncode == 0, done.stderr
            return done.stderr, trace.read_text()

        run.outside = outside
        yield run


@pytest.mark.parametrize("options", [pytest.param([], id="light"), pytest.param(["--heavy"], marks=pytest.mark.slow)])
@pytest.mark.fault_run
def test_no_key_is_kept_and_nothing_is_reached_but_the_endpoint_that_was_named(traced, project, tmp_path, options):
    git(project, "init")

    log, trace = traced("-m", "trust.session", *options)

    assert "connect(" in trace
    assert beyond_its_own(trace) == set()
    assert holders("[key removed]", tmp_path / "elsewhere")
    for key in KEYS.values():
        assert key not in log
        assert holders(key, tmp_path) == []


def test_the_trace_shows_a_connection_that_a_child_makes(traced):
    child = f"import socket; socket.create_connection(('127.0.0.1', {traced.outside.port}))"

    _, trace = traced("-c", f"import subprocess, sys; subprocess.run([sys.executable, '-c', {child!r}], check=True)")

    assert beyond_its_own(trace) == {f"127.0.0.1:{traced.outside.port}"}
