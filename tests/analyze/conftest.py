import pytest
from support import tiny_models

from carnet.features.analyze import service
from carnet.features.models.services import find_service


@pytest.fixture(scope="session")
def tiny_model(tmp_path_factory):
    """The folder of a random Llama."""
    pytest.importorskip("torch", reason="needs the analyze extra")
    return tiny_models.save(tmp_path_factory.mktemp("models") / "tiny-llama")


@pytest.fixture(scope="session")
def _worker_home(tmp_path_factory):
    folder = tmp_path_factory.mktemp("worker-home")
    (folder / "settings.toml").write_text('name = "tester"\nscan_ports = []\n')
    yield folder
    with pytest.MonkeyPatch.context() as patch:
        patch.setenv("CARNET_HOME", str(folder))
        _stop_worker()


@pytest.fixture
def shared_worker(home, _worker_home, monkeypatch):
    """A worker takes seconds to start, so tests that ask for this one are the same user, and share it."""
    monkeypatch.setenv("CARNET_HOME", str(_worker_home))


@pytest.fixture(autouse=True)
def _no_worker_left(home):
    yield
    with pytest.MonkeyPatch.context() as patch:
        patch.setenv("CARNET_HOME", str(home))
        _stop_worker()


def _stop_worker():
    if worker := find_service(service.NAME):
        worker.stop()
