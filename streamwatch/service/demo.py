"""`demo --serve`: the whole service on the sample clip, in a store that is deleted afterwards."""

import json
import socket
from collections.abc import Callable
from contextlib import closing

from streamwatch.faces.encoders import Encoders
from streamwatch.faces.folders import people_in
from streamwatch.scratch import scratch_folder
from streamwatch.service import daemon
from streamwatch.simulation import samples
from streamwatch.store import users
from streamwatch.store.database import Store
from streamwatch.store.people import Details
from streamwatch.watchlist.enrolling import Request, enrol

USER = "demo"
VISIT_GAP = 3
"""Shorter than the looped clip, so that each pass is a new visit and alerts keep coming."""


def serve(method: str, on_ready: Callable[[str], None]) -> bool:
    """`on_ready` is given a link that logs in."""
    with scratch_folder() as folder:
        details = Details(list="sample", reason="From the ORL Database of Faces")
        with closing(Store(folder)) as store:
            requests = [
                Request(name, photos, details) for name, photos in people_in(samples.folder() / "gallery").items()
            ]
            list(enrol(store, Encoders(), requests, USER, force=False))
            with store.writing() as connection:
                users.add(connection, USER, "administrator", None, USER)
                secret = users.issue(connection, USER, "link", None, USER)
        with socket.create_server(("127.0.0.1", 0)) as first, socket.create_server(("127.0.0.1", 0)) as second:
            page, metrics = (f"127.0.0.1:{each.getsockname()[1]}" for each in (first, second))
        clip = json.dumps(str(samples.folder() / "corridor.mp4"), ensure_ascii=False)
        (folder / "demo.toml").write_text(
            f'state_dir = "."\nnode = "demo"\nweb.listen = "{page}"\nmetrics.listen = "{metrics}"\n'
            f"visits.gap_seconds = {VISIT_GAP}\n"
            f'matching.method = "{method}"\n[[camera]]\nname = "corridor"\nsource = {clip}\nloop = true\n',
            "utf-8",
        )
        return daemon.serve("run", folder / "demo.toml", lambda: on_ready(f"http://{page}/enter/{secret}"))
