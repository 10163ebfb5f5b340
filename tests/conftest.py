from streamwatch.machine import keep_libraries_to_one_thread

keep_libraries_to_one_thread()

import pytest  # noqa: E402

from streamwatch.config import Matching  # noqa: E402
from streamwatch.faces.folders import people_in  # noqa: E402
from streamwatch.pipeline.recogniser import Recogniser  # noqa: E402
from streamwatch.replay.gallery import from_folder  # noqa: E402
from streamwatch.replay.one_file import Replayer  # noqa: E402
from streamwatch.replay.results import Keep  # noqa: E402
from streamwatch.simulation import samples  # noqa: E402
from streamwatch.store.database import Store  # noqa: E402
from streamwatch.watchlist.enrolling import Request, enrol  # noqa: E402


@pytest.fixture(scope="session")
def recogniser():
    return Recogniser(Matching())


@pytest.fixture(scope="session")
def gallery(recogniser):
    return from_folder(samples.folder() / "gallery", recogniser.encoders, pytest.fail).gallery


@pytest.fixture(scope="session")
def replay(recogniser, gallery):
    return Replayer(recogniser, gallery, Keep(tracks=True, pictures=True)).replay


@pytest.fixture(autouse=True)
def _no_real_store(monkeypatch, tmp_path):
    monkeypatch.setenv("XDG_STATE_HOME", str(tmp_path / "default-state"))
    monkeypatch.delenv("STREAMWATCH_CONFIG", raising=False)


@pytest.fixture
def store(recogniser, tmp_path):
    """In `state`, with the sample gallery enrolled."""
    opened = Store(tmp_path / "state")
    requests = [Request(name, photos, {}) for name, photos in people_in(samples.folder() / "gallery").items()]
    assert all(outcome.enrolled for outcome in enrol(opened, recogniser.encoders, requests, "test", force=False))
    yield opened
    opened.close()
