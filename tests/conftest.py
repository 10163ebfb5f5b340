from streamwatch.machine import keep_libraries_to_one_thread

keep_libraries_to_one_thread()

import pytest  # noqa: E402

from streamwatch.config import Matching  # noqa: E402
from streamwatch.pipeline.recogniser import Recogniser  # noqa: E402
from streamwatch.replay.gallery import from_folder  # noqa: E402
from streamwatch.replay.one_file import Keep, Replayer  # noqa: E402
from streamwatch.simulation import samples  # noqa: E402


@pytest.fixture(scope="session")
def recogniser():
    return Recogniser(Matching())


@pytest.fixture(scope="session")
def gallery(recogniser):
    return from_folder(samples.folder() / "gallery", recogniser.encoders, pytest.fail).gallery


@pytest.fixture(scope="session")
def replay(recogniser, gallery):
    return Replayer(recogniser, gallery, Keep(tracks=True, pictures=True)).replay
