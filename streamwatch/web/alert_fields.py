"""An alert as the API and the page show it: what sinks are told, and its pictures, visit, decision and deliveries."""

from collections.abc import Sequence
from typing import Any

from sqlalchemy import Connection

from streamwatch.alerts.pictures import caption, strength
from streamwatch.alerts.states import DECIDED
from streamwatch.sinks.messages import alert_fields
from streamwatch.store import alerts, audit, deliveries, people, scenes
from streamwatch.store.alerts import Summary
from streamwatch.store.packing import VerdictNote
from streamwatch.times import iso
from streamwatch.web.words import face_size

NO_PICTURES: dict[str, Any] = {"views": [], "scene": None, "clip": None}


def described(connection: Connection, found: Sequence[Summary], page: str) -> list[dict[str, Any]]:
    ids = [alert.id for alert in found]
    notes, stored_scenes = alerts.picture_notes(connection, ids), scenes.stored_times(connection, ids)
    reviews, delivered = audit.last_reviews(connection, ids), deliveries.of(connection, ids)
    photos, enrolled = people.photo_ids(connection, {alert.person_id for alert in found}), people.count(connection)
    descriptions = []
    for alert in found:
        # Where one track has two sets of pictures, the first is the one that a reviewer saw.
        pictures = {
            f"{note.track}.{note.part}": _pictures(alert, note, stored_scenes[alert.id, note.track])
            for note in reversed(notes[alert.id])
        }
        review = reviews.get(alert.id) if alert.state in DECIDED else None
        more = {
            "person_id": alert.person_id,
            "version": alert.version,
            "decided_by": review and review.actor,
            "decided_at": review and iso(review.time),
            "quieted_by": alert.quieted_by if alert.state == "quieted" else None,
            "damaged": alert.damaged or not notes[alert.id],
            "strength": strength(alert.best.score, enrolled),
            "face_size": face_size(alert.best.eye_distance).name,
            "photo": f"/api/people/{alert.person_id}/photos/{next(iter(photos[alert.person_id]))}",
            "visit": [
                {"seen_at": iso(each.start), "last_seen_at": iso(each.end), "shown": each.key == alert.best.key}
                | pictures.get(each.key, NO_PICTURES)
                for each in alert.visit.appearances
            ],
            "deliveries": [each.fields() for each in delivered[alert.id]],
        }
        descriptions.append(alert_fields(alert, page) | more | pictures.get(alert.best.key, NO_PICTURES))
    return descriptions


def _pictures(alert: Summary, note: VerdictNote, stored: dict[scenes.Kind, float]) -> dict[str, Any]:
    """A scene's address changes when the scene does, so that a page loads it again."""
    address = f"/api/alerts/{alert.id}"
    other = "" if note.track == alert.best.track else f"?track={note.track}"
    views = [
        {
            "picture": f"{address}/views/{number}{other}",
            "caption": caption(view.camera, view.eye_distance),
            "eye_distance": round(view.eye_distance, 1),
        }
        for number, view in enumerate(note.views)
    ]
    return {
        "views": views,
        "scene": f"{address}/scene?track={note.track}&stored={stored['picture']:.3f}" if "picture" in stored else None,
        "clip": f"{address}/clip?track={note.track}" if "clip" in stored else None,
    }
