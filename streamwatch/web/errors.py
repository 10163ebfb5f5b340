"""Turns what went wrong into a status and a plain sentence."""

from collections.abc import Mapping
from typing import Any

from fastapi.exceptions import RequestValidationError
from starlette.exceptions import HTTPException
from starlette.responses import JSONResponse, Response

from streamwatch.errors import Conflict, InputError, NotFound, StoreError

STATUSES: dict[type[Exception], int] = {StoreError: 503, NotFound: 404, Conflict: 409, InputError: 400}
PROBLEMS = {
    "missing": "is missing",
    "extra_forbidden": "is not a field of this request",
    "literal_error": "must be {expected}",
    "string_type": "must be text",
    "string_unicode": "must be valid text",
    "string_too_long": "takes up to {max_length:,} characters",
    "too_short": "needs at least {min_length}",
    "too_long": "takes up to {max_length:,} at a time",
    "int_parsing": "must be a whole number",
    "int_type": "must be a whole number",
    "int_from_float": "must be a whole number",
    "bool_parsing": "must be true or false",
    "bool_type": "must be true or false",
    "list_type": "must be a list",
    "model_attributes_type": "must be a JSON object",
    "greater_than_equal": "must be {ge:,} or more",
    "less_than_equal": "must be {le:,} or less",
    "less_than": "is too large",
    "base64_decode": "must be in base64",
    "json_invalid": "is not valid JSON",
}
"""For the kinds of fault that pydantic finds. Its own words are for programmers, and may repeat a password."""


class Refusal(Exception):
    """An error whose answer holds `more` beside the reason."""

    def __init__(self, status: int, reason: str, **more: Any) -> None:
        super().__init__(reason)
        self.status, self.more = status, more


EXPLAINED = HTTPException, RequestValidationError, InputError, StoreError, Refusal


def explained(error: Exception) -> Refusal:
    if isinstance(error, Refusal):
        return error
    if isinstance(error, HTTPException):
        stock = {"Not Found": "there is nothing at this address", "Method Not Allowed": "this address has no such use"}
        return Refusal(error.status_code, stock.get(error.detail, error.detail))
    if isinstance(error, RequestValidationError):
        return Refusal(400, _problem(error.errors()[0]))
    return Refusal(next(status for kind, status in STATUSES.items() if isinstance(error, kind)), str(error))


def refusal(status: int, reason: str, headers: Mapping[str, str] | None = None, **more: Any) -> Response:
    return JSONResponse({"error": reason.encode(errors="replace").decode(), **more}, status, headers)


def _problem(fault: Mapping[str, Any]) -> str:
    path = () if fault["type"] == "json_invalid" else fault["loc"][1:]
    field = "".join(f"[{step}]" if isinstance(step, int) else f".{step}" for step in path).lstrip(".")
    problem = PROBLEMS.get(fault["type"], "is not valid").format_map(fault.get("ctx", {}))
    return f"{field or 'the body'} {problem}"
