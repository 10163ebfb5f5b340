"""Keeps what a user types into a search out of the address, as an erasure cannot reach a browser's history.

The page puts such words into a cookie that ends with the browser's session, and only the cookie's key into the address,
as `typed=KEY`. Here they go back into the query, before any route sees it.
"""

from urllib.parse import parse_qsl, urlencode

from starlette.requests import Request
from starlette.responses import RedirectResponse
from starlette.types import ASGIApp, Receive, Scope, Send

from streamwatch.web.errors import refusal

KEY = "typed"
FIELDS = "search", "after"


def address_query(request: Request) -> dict[str, str]:
    """The query as the browser shows it."""
    query: dict[str, str] = request.scope.get("address_query", request.query_params)
    return dict(query)


class TypedWords:
    def __init__(self, app: ASGIApp) -> None:
        self._app = app

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        request, answer = Request(scope), self._app
        query = dict(request.query_params)
        if KEY in query:
            if (cookie := request.cookies.get(f"{KEY}-{query[KEY]}")) is not None:
                words = {field: text.replace("\0", "") for field, text in parse_qsl(cookie) if field in FIELDS}
                scope.update(address_query=query, query_string=urlencode(words | query).encode())
            elif scope["path"].startswith("/api/"):  # An export must not hold more than was asked for.
                answer = refusal(400, "the words of this search are no longer known; search again")
            else:
                del query[KEY]
                answer = RedirectResponse(f"?{urlencode(query)}", 303)
        await answer(scope, receive, send)
