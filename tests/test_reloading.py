import shutil
import threading
import time
from contextlib import closing

import pytest
from servers import wait_for
from support import ROOT, tracklet, view

from streamwatch.store import people
from streamwatch.store.database import Store
from streamwatch.watchlist import reloading
from streamwatch.watchlist.reloading import GalleryReloader


@pytest.fixture
def reloader_for(recogniser, monkeypatch):
    monkeypatch.setattr(reloading, "POLL_SECONDS", 0.02)
    started = []

    def start(store):
        started.append(GalleryReloader(store, recogniser))
        started[-1].start()
        return started[-1]

    yield start
    for each in started:
        each.stop()
        each.join()


def test_a_new_reason_keeps_the_search_and_an_expiry_replaces_it(store, reloader_for):
    reloader = reloader_for(store)
    first = reloader.search
    with store.writing() as connection:
        people.put(connection, "subject-05", {"reason": "Lost badge", "list": "staff"}, "test")
    time.sleep(1)
    assert reloader.search is first
    with store.writing() as connection:
        people.put(connection, "subject-05", {"expires": time.time() + 0.5}, "test")
    wait_for(lambda: "subject-05" not in reloader.search.gallery.names)


def test_people_are_found_all_the_while_that_an_old_watchlist_is_encoded_again(
    recogniser, reloader_for, tmp_path, monkeypatch
):
    shutil.copy(ROOT / "tests" / "fixtures" / "store-2.db", tmp_path / "streamwatch.db")
    go, encode_again = threading.Event(), reloading.encode_again
    monkeypatch.setattr(reloading, "ENCODED_AT_ONCE", 0)
    monkeypatch.setattr(reloading, "encode_again", lambda *arguments: go.wait(60) and encode_again(*arguments))
    with closing(Store(tmp_path)) as store:
        reloader = reloader_for(store)
        matcher, views = recogniser.matcher(reloader.search), [view(5, 2), view(5, 4)]
        assert [each.person for each in matcher.judge(tracklet(views, final=False))] == ["subject-05"]
        with store.writing() as connection:
            people.remove(connection, people.require(connection, "subject-10").id, "test")
        wait_for(lambda: "subject-10" not in reloader.search.gallery.names)
        assert reloader.search.encoders is not recogniser.encoders

        go.set()
        wait_for(lambda: reloader.search.encoders is recogniser.encoders)
        matcher.search = reloader.search
        assert [each.person for each in matcher.judge(tracklet(views, update=2))] == ["subject-05"]
        with store.reading() as connection:
            assert {each.encoder for each in people.templates(connection, None)} == {recogniser.encoders.key}
