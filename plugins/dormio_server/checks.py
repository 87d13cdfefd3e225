"""What `dormio doctor` says about the server's settings."""

from urllib.parse import urlsplit

from dormio_doctor import Examination, Result
from dormio_doctor.safety import is_loopback
from dormio_server.settings import Settings
from dormio_server.shared_keys import ADVICE, count_shared


async def check_tokens(settings: Settings, examination: Examination) -> list[Result]:
    if not settings.jwks_url:
        return []
    try:
        keys = urlsplit(settings.jwks_url)
        is_safe = keys.scheme == "https" or is_loopback(keys.hostname or "")
    except ValueError:
        is_safe = False
    results = []
    if not is_safe:
        message = '"jwks_url" is not an https URL, so anyone on the way could supply the signing keys'
        results.append(Result("safety", "problem", message, "use the provider's https URL"))
    if not (settings.audience and settings.issuer):
        message = "tokens that the identity provider made for another service may be accepted"
        results.append(Result("safety", "warning", message, 'set "audience" and "issuer" under [plugins.server]'))
    return results


async def check_shared_keys(settings: Settings, examination: Examination) -> list[Result]:
    if settings.scope_by_user:
        return []
    async with examination.open() as memory:
        shared = await count_shared(memory.host("server"))
    message = (
        f"OpenAI requests have lately named several users under one token, who share one memory (scopes: {shared})"
    )
    return [Result("shared keys", "warning", message, ADVICE)] if shared else []
