"""Puts the page and its API together."""

from importlib.metadata import version
from pathlib import Path

from fastapi import FastAPI, Request, Response
from fastapi.staticfiles import StaticFiles

from streamwatch.web import alerts, audit, cameras, enrolment, errors, export, notifying, pages, sessions, watchlist
from streamwatch.web.context import Context
from streamwatch.web.guard import Guard
from streamwatch.web.rendering import render
from streamwatch.web.typed import TypedWords

PARTS = sessions, alerts, export, notifying, watchlist, enrolment, cameras, audit, pages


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
    for part in PARTS:
        app.include_router(part.router)
    app.mount("/static", StaticFiles(directory=Path(__file__).parent / "static"))
    for kind in errors.EXPLAINED:
        app.add_exception_handler(kind, _answer)
    app.add_middleware(TypedWords)
    app.add_middleware(Guard, context=context)
    return app


def _answer(request: Request, error: Exception) -> Response:
    refused = errors.explained(error)
    if request.url.path.startswith("/api/"):
        return errors.refusal(refused.status, str(refused), getattr(error, "headers", None), **refused.more)
    return render(request, "error", refused.status, reason=str(refused))
