"""The last message of each worker that changed an alert, so that a matcher that wakes late cannot undo newer ones."""

import time

from sqlalchemy import Connection, select

from streamwatch.store.schema import receipts


def is_news(connection: Connection, sender: str, sequence: int) -> bool:
    """Also notes that it has been dealt with."""
    if (connection.scalar(select(receipts.c.sequence).where(receipts.c.sender == sender)) or 0) >= sequence:
        return False
    connection.execute(receipts.delete().where(receipts.c.sender == sender))
    connection.execute(receipts.insert(), {"sender": sender, "sequence": sequence, "time": time.time()})
    return True
