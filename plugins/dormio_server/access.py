"""Who is calling: bearer tokens, and the scope and role that they grant."""

from __future__ import annotations

import asyncio
import time
from collections.abc import Awaitable, Callable
from dataclasses import dataclass
from importlib.util import find_spec
from typing import Any

from dormio import ConfigError, InputError, Memory, Scope

# Never HMAC: a key set is public, so anyone could sign with it.
_ASYMMETRIC = ["RS256", "RS384", "RS512", "PS256", "PS384", "PS512", "ES256", "ES384", "ES512", "EdDSA"]


@dataclass(frozen=True)
class Caller:
    """`scope` is the widest that the caller may use. `subject` names them in the audit log."""

    scope: Scope | str
    role: str | None = None
    subject: str | None = None


Verifier = Callable[[str], Awaitable[Caller | None]]


def require_extra(*modules: str) -> None:
    if not all(map(find_spec, modules)):
        raise ConfigError('the HTTP service needs its extra: pip install "dormio[server]"')


def mint(
    secret: str, scope: Scope | str, *, role: str | None = None, subject: str | None = None, hours: float = 24
) -> str:
    """A token that `JwtVerifier(secret)` accepts."""
    require_extra("jwt")
    import jwt

    claims = {"scope": Scope(scope), "role": role, "sub": subject, "exp": int(time.time() + hours * 3600)}
    return jwt.encode({name: value for name, value in claims.items() if value is not None}, secret, "HS256")


class JwtVerifier:
    """Accepts unexpired JWTs that were signed with the shared secret (HS256), or by a key of the JWKS.

    The audience, issuer and claim names are the identity provider's, and apply to the JWKS's tokens.
    """

    def __init__(
        self,
        secret: str | None = None,
        *,
        jwks_url: str | None = None,
        audience: str | None = None,
        issuer: str | None = None,
        scope_claim: str = "scope",
        role_claim: str = "role",
    ) -> None:
        if not (secret or jwks_url):
            raise ConfigError("tokens cannot be verified without a secret or a jwks_url; set DORMIO_SECRET")
        require_extra("jwt")
        import jwt

        self._secret = secret
        self._keys = jwt.PyJWKClient(jwks_url, timeout=10) if jwks_url else None
        self._expected: dict[str, Any] = {"audience": audience, "issuer": issuer}
        self._claims = scope_claim, role_claim

    async def __call__(self, token: str) -> Caller | None:
        import jwt

        try:
            if self._secret and jwt.get_unverified_header(token).get("alg") == "HS256":
                claims = jwt.decode(token, self._secret, ["HS256"], options={"require": ["exp"]})
                scope, role = claims.get("scope"), claims.get("role")
            elif self._keys:
                key = await asyncio.to_thread(self._keys.get_signing_key_from_jwt, token)
                claims = jwt.decode(token, key, _ASYMMETRIC, options={"require": ["exp"]}, **self._expected)
                scope, role = map(claims.get, self._claims)
            else:
                return None
            return Caller(Scope(scope or ""), role if isinstance(role, str) else None, claims.get("sub"))
        except jwt.PyJWKClientConnectionError:
            raise ConfigError("the JWKS cannot be fetched, so tokens cannot be verified") from None
        except (jwt.PyJWTError, InputError, UnicodeError):
            return None


def configured_verifier(memory: Memory, secret: str | None) -> JwtVerifier:
    """The verifier of this secret, and of the identity provider that the server plugin's settings name."""
    provider = {"jwks_url", "audience", "issuer", "scope_claim", "role_claim"}
    return JwtVerifier(secret, **memory.host("server").settings.model_dump(include=provider))
