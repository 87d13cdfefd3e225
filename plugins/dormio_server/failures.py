"""The one shape of an error, and the status of each."""

from __future__ import annotations

import json
import logging
import math
from collections.abc import Mapping
from datetime import timedelta
from http import HTTPStatus

from fastapi import Response
from fastapi.exceptions import RequestValidationError
from pydantic import BaseModel
from starlette.exceptions import HTTPException

import dormio

log = logging.getLogger("dormio")

_KINDS: list[tuple[type[Exception], int, str]] = [
    (dormio.InputError, 422, "invalid"),
    (dormio.NotFoundError, 404, "not_found"),
    (dormio.ScopeError, 403, "forbidden"),
    (dormio.ConflictError, 409, "conflict"),
    (dormio.ErasedError, 409, "erased"),
    (dormio.PauseError, 409, "pause"),
    (dormio.ConfigError, 409, "not_configured"),
    (dormio.ModelError, 502, "model"),
    (dormio.StoreError, 503, "store"),
    (dormio.DormioError, 409, "refused"),
]


class Problem(BaseModel):
    code: str
    message: str


class Failure(BaseModel):
    error: Problem


class Refusal(Exception):
    """Raise it in a route to answer with this status and error code."""

    def __init__(self, status: int, code: str, message: str, headers: Mapping[str, str] | None = None) -> None:
        self.status, self.problem, self.headers = status, Problem(code=code, message=message), headers

    @property
    def body(self) -> str:
        return json.dumps(Failure(error=self.problem).model_dump())

    @property
    def retry_after(self) -> int | None:
        """The seconds to wait, if waiting helps."""
        headers = self.headers or {}
        wait = headers.get("Retry-After", "")
        return int(wait) if wait.isdecimal() and headers.get("X-Should-Retry") != "false" else None

    def response(self) -> Response:
        return Response(self.body, self.status, self.headers, "application/json")


def too_many(code: str, message: str, seconds: float, *, retryable: bool = True) -> Refusal:
    headers = {"Retry-After": str(max(1, math.ceil(seconds)))}
    return Refusal(429, code, message, headers if retryable else headers | {"X-Should-Retry": "false"})


def refusal_for(error: Exception) -> Refusal:
    if isinstance(error, Refusal):
        return error
    if isinstance(error, dormio.DormioError) and isinstance(wait := getattr(error, "retry_after", None), timedelta):
        code, retryable = getattr(error, "code", "rate_limited"), getattr(error, "retryable", True)
        return too_many(code, str(error), wait.total_seconds(), retryable=retryable)
    if isinstance(error, RequestValidationError):
        faults = (f"{'.'.join(map(str, fault['loc']))[:100]}: {fault['msg']}" for fault in error.errors()[:5])
        return Refusal(422, "invalid", "; ".join(faults))
    if isinstance(error, HTTPException):
        return Refusal(error.status_code, HTTPStatus(error.status_code).name.lower(), error.detail, error.headers)
    if isinstance(error, dormio.ModelError) and not error.retryable:
        if error.status in (400, 413, 422):
            return Refusal(400, "model_request", str(error))
        return Refusal(502, "model", str(error), {"X-Should-Retry": "false"})  # which OpenAI's clients obey
    for kind, status, code in _KINDS:
        if isinstance(error, kind):
            return Refusal(status, code, str(error))
    # The message of an error that is not Dormio's own may hold content, so the log gets its type and place.
    frame = error.__traceback__
    while frame and frame.tb_next:
        frame = frame.tb_next
    place = f" at {frame.tb_frame.f_code.co_filename}:{frame.tb_lineno}" if frame else ""
    log.error("a request failed: %s%s", type(error).__name__, place)
    return Refusal(500, "internal", "the server failed; its log says where")
