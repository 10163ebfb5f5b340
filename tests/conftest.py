from streamwatch.machine import keep_libraries_to_one_thread

keep_libraries_to_one_thread()

from contextlib import ExitStack, closing  # noqa: E402

import pytest  # noqa: E402
from servers import Postgres  # noqa: E402
from support import with_samples  # noqa: E402

from streamwatch.config import Matching  # noqa: E402
from streamwatch.matching.recogniser import Recogniser  # noqa: E402
from streamwatch.replay.one_file import Replayer  # noqa: E402
from streamwatch.replay.results import Keep  # noqa: E402
from streamwatch.simulation import samples  # noqa: E402
from streamwatch.store.database import Store  # noqa: E402
from streamwatch.watchlist.from_folder import from_folder  # noqa: E402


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


@pytest.fixture(scope="session")
def postgres():
    with Postgres() as server:
        yield server


@pytest.fixture
def store(recogniser, tmp_path):
    """In `state`, with the sample gallery enrolled."""
    with closing(with_samples(Store(tmp_path / "state"), recogniser)) as opened:
        yield opened


@pytest.fixture(params=["sqlite", "postgres"])
def new_store(request, tmp_path):
    """Makes empty stores, of each kind in turn."""
    server = request.getfixturevalue("postgres") if request.param == "postgres" else None
    with ExitStack() as opened:
        yield lambda name="state": opened.enter_context(closing(Store(tmp_path / name, server and server.database())))
