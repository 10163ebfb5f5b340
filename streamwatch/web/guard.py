"""Stands before every route: nothing is served without a login unless it is listed here."""

from urllib.parse import quote

from starlette.concurrency import run_in_threadpool
from starlette.datastructures import MutableHeaders
from starlette.requests import Request
from starlette.responses import RedirectResponse, Response
from starlette.types import ASGIApp, Message, Receive, Scope, Send

from streamwatch.errors import StoreError
from streamwatch.store import users
from streamwatch.store.users import User
from streamwatch.web.context import Context
from streamwatch.web.errors import refusal

COOKIE = "streamwatch"
OPEN = (("GET", "/login"), ("POST", "/api/session"))
OPEN_FOLDERS = ("/static/", "/enter/")
OWN_REQUEST = "X-Requested-With"
"""A page on another site cannot set a header without a permission that is never given."""
MAX_BODY_BYTES, MAX_UPLOAD_BYTES = 64 << 10, 40 << 20
HEADERS = {
    "Content-Security-Policy": "default-src 'self'; img-src 'self' data:; media-src blob:; frame-ancestors 'none'; "
    "base-uri 'none'; form-action 'self'",
    "Cross-Origin-Resource-Policy": "same-origin",
    "X-Content-Type-Options": "nosniff",
    "Referrer-Policy": "no-referrer",
    "Cache-Control": "no-store",  # An erasure cannot reach a browser's cache.
}


class Guard:
    def __init__(self, app: ASGIApp, context: Context) -> None:
        self._app, self._context = app, context

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        async def send_with_headers(message: Message) -> None:
            if message["type"] == "http.response.start":
                MutableHeaders(scope=message).update(HEADERS)
            await send(message)

        try:
            answer = await run_in_threadpool(self._objection, Request(scope))
        except StoreError:
            answer = refusal(503, "the store cannot be read")
        await (answer or self._app)(scope, receive, send_with_headers)

    def _objection(self, request: Request) -> Response | None:
        method, path, query = request.method, request.scope["path"], request.scope["query_string"].decode("latin-1")
        if "\0" in path or "%00" in query:
            return refusal(400, "the address holds a NUL character")
        scheme, _, token = request.headers.get("Authorization", "").partition(" ")
        by_token = scheme.lower() == "bearer"
        user = (
            self._holder(token.strip(), "token") if by_token else self._holder(request.cookies.get(COOKIE), "session")
        )
        request.state.user = user
        if user is None and not ((method, path) in OPEN or (method == "GET" and path.startswith(OPEN_FOLDERS))):
            if path.startswith("/api/"):
                return refusal(401, "log in, or send a token", {"WWW-Authenticate": "Bearer"})
            return RedirectResponse(f"/login?next={quote(f'{path}?{query}'.rstrip('?'))}", 303)
        if method != "GET" and not (user and by_token) and OWN_REQUEST not in request.headers:
            return refusal(403, f"without a token, a change needs the header {OWN_REQUEST}")
        if "Transfer-Encoding" in request.headers:
            return refusal(411, "send the body with a Content-Length")
        limit = MAX_UPLOAD_BYTES if user and user.role == "administrator" else MAX_BODY_BYTES
        if int(request.headers.get("Content-Length", 0)) > limit:
            if user and user.role != "administrator":
                return refusal(403, "only an administrator may upload")
            return refusal(413, f"the request is larger than the limit of {limit >> 10:,} KB")
        return None

    def _holder(self, secret: str | None, kind: users.Kind) -> User | None:
        if not secret:
            return None
        with self._context.store.reading() as connection:
            return users.holder(connection, secret, kind)
