"""What went wrong with the server, in words that say what to do and hold no password and no content."""

import os
import socket
import ssl

import asyncpg

from dormio import ConflictError, DormioError, ErasedError, InputError, StoreError

FAULTS = (asyncpg.PostgresError, asyncpg.InterfaceError, asyncpg.InternalClientError, OSError, UnicodeEncodeError)

_ADVICE = {
    "28P01": "the password was refused; check the user and password in the URL",
    **dict.fromkeys(("26000", "42P05"), "behind PgBouncer, create your pool with statement_cache_size=0"),
    "3D000": "that database does not exist; create it, or correct the URL",
    "25006": "the server is read-only; name the primary",
    "53100": "the disk is full; free some space and try again",
    "53300": "the server has no connection to spare; lower pool_size, or put PgBouncer in front of it",
}


def is_disconnection(error: BaseException) -> bool:
    if isinstance(error, asyncpg.PostgresError):
        return _state(error).startswith(("08", "57P")) and not _is_refused_login(error)
    if isinstance(error, asyncpg.InterfaceError):
        return "closed" in str(error) or "released" in str(error)
    return isinstance(error, OSError | asyncpg.InternalClientError) and not _is_tls_refusal(error)


def was_rolled_back(error: BaseException) -> bool:
    """Whether it lost a race that it can simply run again: a deadlock, or a graph that was dropped under it."""
    return _state(error) in ("40001", "40P01") or (_state(error) == "42P01" and "graph_" in str(error))


def plain(error: BaseException, server: str) -> DormioError:
    state = _state(error)
    if state == "DM001":
        return ConflictError("another write came first; read again and retry")
    if state == "DM002":
        return ErasedError("the scope was erased while this write was under way")
    if state == "DM003":
        return InputError("a record needs exactly one vector for each of its passages")
    if isinstance(error, UnicodeEncodeError) or state in ("22021", "22P05"):
        return InputError("the store cannot hold a lone surrogate, or a NUL in an id, a key or a label")
    if state == "54000":
        return InputError("an id, a key, a vector or a batch is too large for Postgres")
    if state.startswith("22") and "dimensions" not in str(error):
        return InputError(f"Postgres cannot take one of the values (SQLSTATE {state})")
    return StoreError(f"{server}: {_describe(error)}")


def _describe(error: BaseException) -> str:
    if _is_refused_login(error):
        return _ADVICE["28P01"]
    if isinstance(error, asyncpg.PostgresError):
        # The detail of an error quotes rows, so only its first line is shown.
        return _ADVICE.get(_state(error)) or str(error).partition("\n")[0]
    if isinstance(error, TimeoutError):
        return "the server cannot be reached, or did not answer in time (timed out)"
    if isinstance(error, ssl.SSLError) or _is_tls_refusal(error):
        reason = getattr(error, "verify_message", None) or getattr(error, "reason", None) or "not offered"
        return f"TLS failed ({reason}); check sslmode and sslrootcert in the URL"
    if isinstance(error, OSError):
        return f"the server cannot be reached ({_cause(error)}); check that it is running, and the host and port"
    if isinstance(error, asyncpg.ClientConfigurationError):
        return "an option in the URL is not valid; check sslmode and the others"
    return str(error).partition("\n")[0]


def _cause(error: OSError) -> str:
    if isinstance(error, socket.gaierror):
        return "unknown host"
    return os.strerror(error.errno).lower() if error.errno else "no connection"


def _is_tls_refusal(error: BaseException) -> bool:
    """Waiting mends neither a bad certificate nor a server that has no TLS."""
    return isinstance(error, ssl.SSLCertVerificationError) or "rejected SSL" in str(error)


def _is_refused_login(error: BaseException) -> bool:
    # PgBouncer reports it as a protocol violation.
    return _state(error) == "08P01" and "authentication failed" in str(error)


def _state(error: BaseException) -> str:
    return getattr(error, "sqlstate", None) or ""
