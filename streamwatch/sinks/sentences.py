"""A message in words, for a person's phone."""

from datetime import datetime, tzinfo
from typing import Any

_NEWS = {
    "confirmed": ("Confirmed", "A reviewer has confirmed this alert."),
    "rejected": ("Rejected", "A reviewer has rejected this alert."),
    "withdrawn": ("Withdrawn", "Later views contradict this alert."),
    "quieted": ("Quieted", "This alert resembles one that was rejected."),
}


def in_words(fields: dict[str, Any], time_zone: tzinfo | None) -> tuple[str, str]:
    """A title and a body."""

    def at(key: str) -> str:
        moment = datetime.fromisoformat(fields[key]).astimezone(time_zone)
        return f"at {moment:%H:%M:%S %Z on %a} {moment.day} {moment:%b}"

    if fields["type"] == "silence":
        subject = f"Camera {_text(fields['source'])}" if fields["source"] else f"Node {_text(fields['node'])}"
        if fields["state"] == "back":
            return f"{subject} is back", f"{subject} is being watched again, {at('at')}."
        return f"{subject} is silent", f"{subject} is silent {at('at')}. Nobody is being looked for there."
    person, camera = _text(fields["person"]), _text(fields["source"])
    title = f"Possibly {person} at {camera}"
    body = f"Camera {camera} saw possibly {person}, of the list {_text(fields['list'])}, {at('seen_at')}."
    if fields.get("test"):
        title, body = f"Test: {title}", f"This is a test, and nobody was seen. {body}"
    elif fields["reminder"]:
        title, body = f"Seen again: {title}", f"{body} The visit goes on, last seen {at('last_seen_at')}."
    elif fields["state"] in _NEWS:
        heading, news = _NEWS[fields["state"]]
        title, body = f"{heading}: {title}", f"{news} {body}"
    return title, body + (f" Compare the pictures: {fields['url']}" if fields["url"] else "")


def _text(name: str) -> str:
    """Chat services find mentions and links even in plain text. A space of no width keeps a name from being one."""
    return " ".join(name.split()).replace("@", "@\u200b").replace("](", "]\u200b(").replace("://", ":\u200b//")
