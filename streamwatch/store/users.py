"""Who may use the page and the API. Passwords and tokens are kept only as hashes."""

import hashlib
import secrets
import time
import unicodedata
from functools import cache
from typing import Literal, NamedTuple

from argon2 import PasswordHasher
from argon2.exceptions import VerificationError
from sqlalchemy import Connection, or_, select

from streamwatch.errors import InputError, NotFound
from streamwatch.store import audit
from streamwatch.store.names import tidy
from streamwatch.store.schema import credentials, users

Role = Literal["reviewer", "administrator"]
Kind = Literal["session", "token", "link"]
SHORTEST_PASSWORD, LONGEST_PASSWORD = 12, 1000
ID_LENGTH = 8
_HASHER = PasswordHasher()


class User(NamedTuple):
    name: str
    role: Role


class Token(NamedTuple):
    id: str
    user: str
    label: str
    created: float
    expires: float | None


def hashed(password: str) -> str:
    if not SHORTEST_PASSWORD <= len(password) <= LONGEST_PASSWORD:
        raise InputError(f"a password takes {SHORTEST_PASSWORD} to {LONGEST_PASSWORD} characters")
    return _HASHER.hash(_encoded(password))


def fits(password: str, password_hash: str | None) -> bool:
    """Takes as long without a hash, so that the time does not tell which names exist."""
    try:
        return _HASHER.verify(password_hash or _decoy(), _encoded(password))
    except VerificationError:
        return False


def login_name(name: str) -> str:
    return tidy(name).lower()


def listed(connection: Connection) -> list[User]:
    return [User(*row) for row in connection.execute(select(users.c.name, users.c.role).order_by(users.c.name))]


def password_hash(connection: Connection, name: str) -> str | None:
    found: str | None = connection.scalar(select(users.c.password).where(users.c.name == login_name(name)))
    return found


def add(connection: Connection, name: str, role: Role, password_hash: str | None, actor: str) -> None:
    name = login_name(name)
    if connection.scalar(select(users.c.name).where(users.c.name == name)):
        raise InputError(f'there is a user called "{name}" already')
    connection.execute(users.insert(), {"name": name, "role": role, "password": password_hash})
    audit.note(connection, actor, f"added the {role} {name}", None)


def change(connection: Connection, name: str, role: Role | None, password_hash: str | None, actor: str) -> None:
    """A new password ends the user's sessions."""
    name = _require(connection, name)
    if role:
        connection.execute(users.update().where(users.c.name == name).values(role=role))
        audit.note(connection, actor, f"made {name} {role}", None)
    if password_hash:
        connection.execute(users.update().where(users.c.name == name).values(password=password_hash))
        connection.execute(credentials.delete().where(credentials.c.user == name, credentials.c.kind != "token"))
        audit.note(connection, actor, f"set the password of {name}", None)


def remove(connection: Connection, name: str, actor: str) -> None:
    name = _require(connection, name)
    connection.execute(users.delete().where(users.c.name == name))
    audit.note(connection, actor, f"removed the user {name}", None)


def issue(connection: Connection, name: str, kind: Kind, expires: float | None, actor: str, label: str = "") -> str:
    """The secret, which cannot be had again."""
    name, secret = _require(connection, name), secrets.token_urlsafe(32)
    connection.execute(credentials.delete().where(credentials.c.expires < time.time()))
    values = {"digest": _digest(secret), "user": name, "kind": kind, "label": label and tidy(label), "expires": expires}
    connection.execute(credentials.insert(), values | {"created": time.time()})
    audit.note(connection, actor, "logged in" if kind == "session" else f"made a {kind} for {name}", None)
    return secret


def holder(connection: Connection, secret: str, kind: Kind) -> User | None:
    current = or_(credentials.c.expires.is_(None), credentials.c.expires > time.time())
    query = select(users.c.name, users.c.role).join(credentials).where(current, credentials.c.kind == kind)
    row = connection.execute(query.where(credentials.c.digest == _digest(secret))).first()
    return User(*row) if row else None


def end_session(connection: Connection, secret: str) -> None:
    connection.execute(credentials.delete().where(credentials.c.digest == _digest(secret)))


def tokens(connection: Connection) -> list[Token]:
    rows = connection.execute(select(credentials).where(credentials.c.kind == "token").order_by(credentials.c.created))
    return [Token(row.digest[:ID_LENGTH], row.user, row.label, row.created, row.expires) for row in rows]


def revoke(connection: Connection, token_id: str, actor: str) -> None:
    token = next((each for each in tokens(connection) if each.id == token_id), None)
    if token is None:
        raise NotFound(f'no token has the id "{token_id}"')
    connection.execute(credentials.delete().where(credentials.c.digest.startswith(token.id)))
    audit.note(connection, actor, f"revoked a token of {token.user}", None)


def _require(connection: Connection, name: str) -> str:
    found: str | None = connection.scalar(select(users.c.name).where(users.c.name == login_name(name)))
    if found is None:
        raise NotFound(f'there is no user called "{name}"')
    return found


def _encoded(password: str) -> bytes:
    return unicodedata.normalize("NFKC", password).encode(errors="replace")


def _digest(secret: str) -> str:
    return hashlib.sha256(secret.encode(errors="replace")).hexdigest()


@cache
def _decoy() -> str:
    return _HASHER.hash(secrets.token_bytes(32))
