"""The service's refusals, as the errors that a local `Memory` raises."""

import httpx

import dormio
from dormio import ConfigError, DormioError, InputError, StoreError

_ERRORS: dict[str, type[DormioError]] = {
    "invalid": InputError,
    "malformed": InputError,
    "too_large": InputError,
    "not_found": dormio.NotFoundError,
    "forbidden": dormio.ScopeError,
    "conflict": dormio.ConflictError,
    "erased": dormio.ErasedError,
    "unauthorized": ConfigError,
    "not_configured": ConfigError,
    "store": StoreError,
    "internal": StoreError,
}
_NO_SUCH_ROUTE = ("Not Found", "Method Not Allowed")


def error_of(response: httpx.Response, service: str) -> DormioError:
    status = response.status_code
    try:
        problem = response.json()["error"]
        code, message = str(problem["code"]), str(problem["message"])
    except (ValueError, LookupError, TypeError):
        code = message = ""
    if code in ("model", "model_request"):
        return dormio.ModelError(message, retryable=code == "model" and "x-should-retry" not in response.headers)
    if code and message not in _NO_SUCH_ROUTE:
        return _ERRORS.get(code, DormioError)(message)
    if status == httpx.codes.REQUEST_ENTITY_TOO_LARGE:
        return InputError(f"the request is too large for a proxy in front of {service}")
    if status >= 500 or status == httpx.codes.TOO_MANY_REQUESTS:
        return StoreError(f"{service} is not available (HTTP {status})")
    return ConfigError(f"{service} answered HTTP {status}, not as Dormio does; check the URL and the service's version")


def unanswered(error: Exception, service: str, timeout: float) -> StoreError:
    if isinstance(error, TimeoutError | httpx.TimeoutException):
        return StoreError(f"{service} did not answer in {timeout:g} seconds")
    if isinstance(error, httpx.ConnectError):
        return StoreError(f"{service} cannot be reached: {error}")
    return StoreError(f"{service} broke off its answer ({type(error).__name__})")
