"""Erases people and photos: at once from every answer, and then from the disk.

Each function returns None when the bytes are gone, and otherwise what is in the way. The service then finishes the job.
"""

from collections.abc import Sequence

from streamwatch.store import alerts, people, scrubbing
from streamwatch.store.database import Store


def erase(store: Store, person_ids: Sequence[int], actor: str) -> str | None:
    """With their photos, alerts and undelivered messages."""
    with store.reading() as connection:
        alert_ids = alerts.ids_of(connection, person_ids)
    # Thousands of alerts in the one transaction below would hold up new ones.
    store.write_in_turns(alert_ids, alerts.remove)
    with store.writing() as connection:
        for person_id in person_ids:
            people.remove(connection, person_id, actor)
        scrubbing.request(connection)
    return scrubbing.finish(store)


def erase_photo(store: Store, person_id: int, photo_id: int, actor: str) -> str | None:
    with store.writing() as connection:
        people.remove_photo(connection, person_id, photo_id, actor)
        scrubbing.request(connection)
    return scrubbing.finish(store)
