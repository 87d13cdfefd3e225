"""Unsafe settings. One that gives away a secret or access is a problem; one that may be meant is a warning."""

import os
import subprocess
import tomllib
from collections.abc import Iterator
from contextlib import suppress
from ipaddress import ip_address
from pathlib import Path
from urllib.parse import parse_qs, urlsplit

from dormio import Memory
from dormio_doctor.results import SECRET_NAME, URL_PASSWORD, Result

SECRET_BYTES = 32
"""What HS256 asks of its key."""
_NEW_SECRET = 'set DORMIO_SECRET to the output of: python -c "import secrets; print(secrets.token_hex(32))"'
_SAFEGUARDS = {
    "redaction": "passwords and keys that users type are stored",
    "grounding": "replies are not checked for invented identifiers and actions",
    "audit": "nothing records who exported or erased what",
}


def is_loopback(host: str) -> bool:
    try:
        return ip_address(host).is_loopback
    except ValueError:
        return host == "localhost"


def check_files() -> Iterator[Result]:
    """These need no valid settings."""
    for place in _written_secrets(_config_file(), ()):
        fix = 'move it to .env, and write { env = "NAME" } in its place'
        yield Result("safety", "warning", f'dormio.toml holds a secret in "{place}"', fix)
    if not (saved := Path(".env")).is_file():
        return
    if os.name == "posix" and saved.stat().st_mode & 0o077:
        yield Result("safety", "warning", "other users of this machine can read .env", "run `chmod 600 .env`")
    if _git("ls-files", "--error-unmatch", ".env") == 0:
        fix = "run `git rm --cached .env`, add .env to .gitignore, and change each secret in it"
        yield Result("safety", "problem", "git tracks .env", fix)
    elif _git("check-ignore", ".env") == 1:
        yield Result("safety", "warning", "git does not ignore .env", "add .env to .gitignore")


def check_settings(memory: Memory) -> Iterator[Result]:
    settings = memory.settings
    secret = settings.secret.get_secret_value() if settings.secret else ""
    if secret and (len(secret.encode(errors="replace")) < SECRET_BYTES or len(set(secret)) < 8):
        message = f"the secret is under {SECRET_BYTES} bytes or repetitive, so tokens could be forged"
        yield Result("safety", "problem", message, _NEW_SECRET)
    yield from _check_store(str(settings.store))
    if any(each.trust_edits for each in (settings, *map(settings.for_scope, settings.tenants))):
        message = '"trust_edits" lets whoever answers a pause change a tool\'s arguments or invent its result'
        yield Result("safety", "warning", message, "turn it off, unless only your own staff answer pauses")
    for plugin, harm in _SAFEGUARDS.items():
        if plugin in settings.disable:
            yield Result("safety", "warning", f'"{plugin}" is disabled, so {harm}', 'take it out of "disable"')


def _check_store(store: str) -> Iterator[Result]:
    if store.endswith(":memory:"):
        yield Result("safety", "warning", "the store is in memory, and is lost on exit", 'set "store" to a file')
    with suppress(ValueError):  # a malformed URL is the store check's to report
        url = urlsplit(store.strip())
        [*_, mode] = parse_qs(url.query).get("sslmode", [os.environ.get("PGSSLMODE", "prefer")])
        is_remote = url.scheme.startswith("postgres") and url.hostname and not is_loopback(url.hostname)
        if is_remote and mode in ("disable", "allow", "prefer"):
            fix = "add sslmode=verify-full to the URL, unless that network is private"
            yield Result("safety", "warning", "the connection to Postgres may be unencrypted", fix)


def _config_file() -> object:
    with suppress(OSError, ValueError):  # the config check reports these
        data = Path("dormio.toml").read_bytes()
        return tomllib.loads(data.decode("utf-16" if data[:2] in (b"\xff\xfe", b"\xfe\xff") else "utf-8-sig"))
    return {}


def _written_secrets(value: object, path: tuple[str, ...]) -> Iterator[str]:
    if isinstance(value, dict) and path[-2:] != ("redaction", "patterns"):
        for name, inner in value.items():
            yield from _written_secrets(inner, (*path, name))
    elif isinstance(value, list):
        for inner in value:
            yield from _written_secrets(inner, path)
    elif isinstance(value, str) and value:
        is_named = SECRET_NAME.search(path[-1]) or path[-1].lower() == "authorization"
        if is_named or URL_PASSWORD.search(value):
            yield ".".join(path)


def _git(*arguments: str) -> int | None:
    with suppress(OSError, subprocess.TimeoutExpired):
        command = ["git", "-c", "core.fsmonitor=false", *arguments]
        return subprocess.run(command, capture_output=True, stdin=subprocess.DEVNULL, timeout=10).returncode
    return None
