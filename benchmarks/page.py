"""How soon the page answers with 100,000 alerts, as many audit entries and 10,000 people, on both kinds of store.

Usage: python benchmarks/page.py
"""

import statistics
import time

import cv2
import httpx
import numpy as np
from msgspec.structs import replace
from servers import Postgres, Service, database_settings, free_port
from stores import add_alerts, add_people
from support import view
from timing import row, run, table

from streamwatch.config import Matching
from streamwatch.faces.alignment import rescale
from streamwatch.matching.recogniser import Recogniser
from streamwatch.store import users
from streamwatch.store.database import Store

PEOPLE, ALERTS = 10_000, 100_000
PAGES = {
    "Alerts to review": "/",
    "All alerts": "/?state=",
    "Alerts of one person": "/?state=&search=004321",
    "Alerts of one day": "/?state=&since={day}&until={day}",
    "Alerts of one list": "/?state=&list=staff",
    "One list, camera, state and day": "/?state=rejected&list=staff&camera=Door 7&until={day}",
    "One alert": "/alerts/{alert}",
    "A camera view": "/api/alerts/{alert}/views/0",
    "Watchlist": "/people",
    "Watchlist, searched": "/people?search=9999",
    "One person": "/people/77",
    "Cameras": "/cameras",
    "What other screens poll": "/frame",
    "Audit trail": "/audit",
    "Audit trail, searched in vain": "/audit?search=nothing",
}


def small(person, photo):
    sharp = view(person, photo)
    image = cv2.resize(sharp.image, None, fx=1 / 3, fy=1 / 3, interpolation=cv2.INTER_AREA)
    points = tuple(map(tuple, rescale(np.array(sharp.points), 1 / 3).tolist()))
    return replace(
        sharp,
        bgr=image.tobytes(),
        height=len(image),
        width=image.shape[1],
        points=points,
        eye_distance=sharp.eye_distance / 3,
    )


def fill(store):
    add_people(store, Recogniser(Matching()), PEOPLE)
    add_alerts(
        store, ALERTS, PEOPLE, [tuple(small(person, photo) for photo in (2, 3, 4, 5)) for person in range(1, 41)]
    )
    with store.writing() as connection:
        if store.shared:  # As autovacuum soon would.
            connection.exec_driver_sql("ANALYZE")
        users.add(connection, "benchmark", "administrator", None, "benchmark")
        return users.issue(connection, "benchmark", "token", None, "benchmark")


def measure(folder, database):
    token = fill(Store(folder / "state", database))
    settings = f'transport.address = "tcp://127.0.0.1:{free_port()}"\n' + (
        database_settings(database) if database else ""
    )
    with Service(folder, "matcher", settings) as service:
        client = httpx.Client(base_url=service.page, headers={"Authorization": f"Bearer {token}"}, timeout=60)
        service.expect(lambda: "Started" in service.log)
        alert = client.get("/api/alerts").json()["alerts"][0]["id"]
        day = time.strftime("%Y-%m-%d", time.localtime(time.time() - 15 * 86_400))
        for path in PAGES.values():
            spans = [
                client.get(path.format(alert=alert, day=day)).raise_for_status().elapsed.total_seconds()
                for _ in range(15)
            ]
            yield f"{1000 * statistics.median(spans):.0f} ({1000 * max(spans):.0f})"
        yield f"{1000 * client.get('/api/alerts.csv').raise_for_status().elapsed.total_seconds():.0f}"
        yield f"{1000 * client.delete('/api/people/77').raise_for_status().elapsed.total_seconds():.0f}"


def main(folder):
    with Postgres() as server:
        columns = [list(measure(folder, database)) for database in (None, server.database())]
    table("Median (longest) of 15, ms", "SQLite", "PostgreSQL")
    for cells in zip([*PAGES, "Exporting all alerts, once", "Erasing a person, once"], *columns, strict=True):
        row(*cells)


if __name__ == "__main__":
    run(main)
