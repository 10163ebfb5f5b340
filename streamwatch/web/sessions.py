"""Logging in and out."""

import threading
import time

from fastapi import APIRouter, HTTPException, Request, Response
from fastapi.responses import RedirectResponse
from pydantic import BaseModel, Field

from streamwatch import metrics
from streamwatch.store import users
from streamwatch.web.context import Caller, Context, Here
from streamwatch.web.guard import COOKIE

SESSION_SECONDS = 14 * 3600
"""A long shift."""
router = APIRouter(tags=["session"])
_hashing = threading.Lock()
"""Each hash takes 64 MB and a core."""


class Login(BaseModel):
    name: str = Field(max_length=200)
    password: str = Field(max_length=users.LONGEST_PASSWORD)


@router.post("/api/session", status_code=204)
def log_in(login: Login, request: Request, response: Response, context: Here) -> None:
    name, address = users.login_name(login.name), request.client.host if request.client else ""
    if wait := context.throttle.attempt(name, address, time.monotonic()):
        metrics.LOGINS_REFUSED.inc()
        raise HTTPException(429, f"too many attempts; try again in {wait} s", {"Retry-After": str(wait)})
    with context.store.reading() as connection:
        password_hash = users.password_hash(connection, name)
    with _hashing:
        right = users.fits(login.password, password_hash)
    if not right:
        metrics.LOGINS_REFUSED.inc()
        raise HTTPException(401, "the name or the password is wrong")
    context.throttle.succeeded(name, address)
    _begin(context, name, request, response)


@router.get("/api/session")
def who_am_i(user: Caller) -> dict[str, str]:
    return user._asdict()


@router.delete("/api/session", status_code=204)
def log_out(request: Request, response: Response, context: Here) -> None:
    with context.store.writing() as connection:
        users.end_session(connection, request.cookies.get(COOKIE, ""))
    response.delete_cookie(COOKIE)


@router.get("/enter/{secret}", include_in_schema=False)
def enter(secret: str, request: Request, context: Here) -> Response:
    """The demo's link. Nothing else makes one."""
    with context.store.reading() as connection:
        user = users.holder(connection, secret, "link")
    response = RedirectResponse("/" if user else "/login", 303)
    if user:
        _begin(context, user.name, request, response)
    return response


def _begin(context: Context, name: str, request: Request, response: Response) -> None:
    with context.store.writing() as connection:
        secret = users.issue(connection, name, "session", time.time() + SESSION_SECONDS, name)
    secure = context.page.startswith("https:") or request.url.scheme == "https"
    response.set_cookie(COOKIE, secret, httponly=True, secure=secure, samesite="lax")
