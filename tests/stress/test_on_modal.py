"""Modal cannot be reached from a test. Its stand-in takes only calls that the installed SDK's signatures take."""

import inspect
import io
import subprocess
import sys
from types import SimpleNamespace

import modal
import pytest
from modal.container_process import ContainerProcess
from support.commands import eventually
from support.stress import GRID, doing, states, written

import carnet as library
from carnet.core.reviews import approve
from carnet.views.markdown import to_markdown


def like(real):
    signature = inspect.signature(real)

    def bind(fake):
        def checked(*arguments, **named):
            signature.bind(*arguments, **named)
            return fake(*arguments, **named)

        return checked

    return bind


class Image:
    def __init__(self):
        self.packages, self.mounts = (), {}

    @staticmethod
    @like(modal.Image.debian_slim)
    def debian_slim(**_):
        return Image()

    @like(modal.Image.uv_pip_install)
    def uv_pip_install(self, *packages):
        self.packages = packages
        return self

    @like(modal.Image.build)
    def build(self, app):
        if "absent==1" in self.packages:
            raise modal.exception.ImageBuildError("no such package", "im-1")
        return self

    def _mount(self, local, remote):
        self.mounts[remote] = str(local)
        return self

    add_local_file, add_local_dir = like(modal.Image.add_local_file)(_mount), like(modal.Image.add_local_dir)(_mount)


class Process:
    def __init__(self, command):
        self.process = subprocess.Popen(command, stdout=subprocess.PIPE, text=True)
        self.stdout, self.stderr = self.process.stdout, io.StringIO()

    @like(ContainerProcess.poll)
    def poll(self):
        return self.process.poll()


class Sandbox:
    def __init__(self, options):
        self.options, self.object_id, self.is_terminated, self.running = options, "sb-1", False, None

    @like(modal.Sandbox.exec)
    def exec(self, _python, *arguments):
        if "broken" in arguments[-1]:
            raise modal.exception.ConnectionError("the line dropped")
        self.running = Process(
            [sys.executable, "-I", *(self.options["image"].mounts.get(one, one) for one in arguments)]
        )
        return self.running

    @like(modal.Sandbox.terminate)
    def terminate(self):
        self.is_terminated = True
        if self.running:
            with self.running.process as process:
                process.kill()


@pytest.fixture(autouse=True)
def sandboxes(monkeypatch):
    made = []

    @like(modal.Sandbox.create)
    def create(**options):
        made.append(sandbox := Sandbox(options))
        return sandbox

    monkeypatch.setattr(modal, "App", SimpleNamespace(lookup=like(modal.App.lookup)(lambda name, **_: name)))
    monkeypatch.setattr(modal, "Image", Image)
    monkeypatch.setattr(modal, "Sandbox", SimpleNamespace(create=create))
    return made


def test_each_specification_gets_a_closed_sandbox_that_is_always_terminated(stress, notebook, sandboxes):
    listed = doing(fine="", wrong="1 / 0", broken="")
    review = stress(yes=False, specifications=listed, on="modal", packages=["numpy==2.4.6"], timeout_seconds=40)
    assert "$0.0199 at list prices" in to_markdown(review.preview.blocks)
    assert sandboxes == []

    test = library.approve(notebook, review)

    assert states(test) == {"fine": "completed", "wrong": "failed", "broken": "failed"}
    assert "the line dropped" in test.attempts[2].reason
    assert [
        (one.options["block_network"], one.options["timeout"], one.options["image"].packages, one.is_terminated)
        for one in sandboxes
    ] == [(True, 100, ("numpy==2.4.6",), True)] * 3
    assert 0 < library.costs(notebook).total.held_usd < 0.0199


def test_a_test_that_could_pass_the_budget_is_refused_before_anything_is_sent(stress, home, sandboxes):
    (home / "settings.toml").write_text("scan_ports = []\nbudget_usd = 0.1\n")

    with pytest.raises(library.CarnetError, match="budget"):
        stress(grid=GRID, on="modal")
    assert sandboxes == []


def test_an_image_that_does_not_build_fails_the_test_once_and_holds_no_budget(stress, notebook, sandboxes):
    test = stress(grid=GRID, on="modal", packages=["absent==1"])

    assert (test.state, sandboxes, library.costs(notebook).total.held_usd) == ("failed", [], 0)
    assert "no such package" in test.error


def test_a_cancel_terminates_the_running_sandbox_and_starts_no_other(stress, notebook, sandboxes, tmp_path):
    wait = f"open({str(tmp_path / 'pid')!r}, 'w').write(str(os.getpid())); time.sleep(200)"
    review = stress(yes=False, specifications=doing(a=wait, b=""), on="modal", workers=1)
    job = approve(notebook, review.id, review.digest).start()
    eventually(lambda: written(tmp_path / "pid"))

    test = library.cancel(notebook, job.id)

    assert states(test) == {"a": "cancelled", "b": "cancelled"}
    assert [sandbox.is_terminated for sandbox in sandboxes] == [True]
