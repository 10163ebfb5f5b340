"""Puts the page and its API together."""

from importlib.metadata import version
from pathlib import Path

from fastapi import FastAPI, Request, Response
from fastapi.exceptions import RequestValidationError
from fastapi.staticfiles import StaticFiles
from starlette.exceptions import HTTPException

from streamwatch.errors import InputError, NotFound, StoreError
from streamwatch.web import alerts, overview, pages, sessions, watchlist
from streamwatch.web.context import Context
from streamwatch.web.guard import Guard, refusal


def create(context: Context) -> FastAPI:
    # FastAPI's own documentation pages load scripts from other hosts.
    app = FastAPI(
        title="streamwatch",
        version=version("streamwatch"),
        openapi_url="/api/openapi.json",
        docs_url=None,
        redoc_url=None,
        redirect_slashes=False,
    )
    app.state.context = context
    for part in sessions, alerts, watchlist, overview, pages:
        app.include_router(part.router)
    app.mount("/static", StaticFiles(directory=Path(__file__).parent / "static"))
    for kind in HTTPException, RequestValidationError, InputError, StoreError:
        app.add_exception_handler(kind, _explained)
    app.add_middleware(Guard, context=context)
    return app


def _explained(request: Request, error: Exception) -> Response:
    headers = None
    if isinstance(error, HTTPException):
        status, reason, headers = error.status_code, error.detail, dict(error.headers or {})
    elif isinstance(error, RequestValidationError):  # Its own text would repeat the input, password and all.
        first = error.errors()[0]
        status, reason = 400, f"{'.'.join(map(str, first['loc'][1:] or first['loc']))}: {first['msg']}"
    else:
        status, reason = (
            503 if isinstance(error, StoreError) else 404 if isinstance(error, NotFound) else 400,
            str(error),
        )
    if request.url.path.startswith("/api/"):
        return refusal(status, reason, headers)
    return pages.render(request, "error", status, reason=reason)
