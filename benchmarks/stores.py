"""Fills a store with made-up people and alerts, faster than enrolling them would."""

import time
import uuid

import numpy as np
from msgspec.structs import replace
from support import verdict, view

from streamwatch.store import packing, schema

LISTS = ("missing", "banned", "staff", "visitors")
STATES = ("open", *["rejected"] * 12, *["confirmed"] * 5, "withdrawn", "quieted")
BATCH = 2000
ALERT_SECONDS = 20
"""From one alert to the next."""


def made_up_features(recogniser, count):
    """As spread out as real people's."""
    cohort, random = recogniser.model.cohort, np.random.default_rng(0)
    spread = np.linalg.cholesky(np.cov(cohort.T) + 1e-6 * np.eye(cohort.shape[1])).astype(np.float32)
    features = cohort.mean(0) + 1.3 * random.standard_normal((count, len(spread)), np.float32) @ spread.T
    return np.hstack([features, features])


def add_people(store, recogniser, count, first_id=1):
    pictures, features = [packing.pack_photo(view(n, 1)) for n in range(1, 41)], made_up_features(recogniser, count)
    with store.writing() as connection:
        for first in range(0, count, BATCH):
            numbers = range(first, min(first + BATCH, count))
            details = {"reason": "Made up for a benchmark", "enrolled": time.time()}
            connection.execute(
                schema.people.insert(),
                [
                    {"id": first_id + n, "name": f"Person {first_id - 1 + n:06}", "list": LISTS[n % 4]} | details
                    for n in numbers
                ],
            )
            photos = [
                {"person_id": first_id + n, "features": packing.pack_features(features[n]), "view": pictures[n % 40]}
                for n in numbers
            ]
            connection.execute(schema.photos.insert(), [each | {"encoder": recogniser.encoders.key} for each in photos])
        store.backend.count_on_from(connection, "people", first_id + count - 1)


def add_alerts(store, count, people, views):
    """`views` holds some for each of the 40 faces that the people have."""
    evidence = [packing.pack_verdicts([verdict("x", views=each)]) for each in views]
    random, now = np.random.default_rng(0), time.time()
    with store.writing() as connection:
        for first in range(0, count, BATCH):
            rows = []
            for n in range(first, min(first + BATCH, count)):
                person, start, source = (
                    int(random.integers(people)),
                    now - ALERT_SECONDS * (count - n),
                    f"Door {random.integers(50)}",
                )
                best = replace(
                    verdict(f"Person {person:06}", n, start, start + 3, random.uniform(7, 11), source=source)
                )
                rows.append(
                    {"id": uuid.uuid4().hex, "person_id": person + 1, "node": "gate", "source": source, "sinks": []}
                    | {
                        "state": STATES[random.integers(len(STATES))],
                        "started": start,
                        "ended": start + 3,
                        "stored": start,
                    }
                    | {
                        "tracks": f" {n}.0 ",
                        "size": 1,
                        "best": packing.pack_verdicts([best]),
                        "evidence": evidence[person % 40],
                    }
                )
            connection.execute(schema.alerts.insert(), rows)
            trail = [
                {
                    "time": r["started"],
                    "actor": "night shift",
                    "action": r["state"],
                    "person_id": r["person_id"],
                    "alert_id": r["id"],
                }
                for r in rows
            ]
            connection.execute(schema.audit.insert(), trail)
