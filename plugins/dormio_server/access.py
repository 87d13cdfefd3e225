"""Who is calling: bearer tokens, and the scope and role that they grant."""

from __future__ import annotations

import asyncio
import time
from collections.abc import Awaitable, Callable
from dataclasses import dataclass, field
from importlib.util import find_spec
from typing import Any

from dormio import ConfigError, InputError, Memory, Scope
from dormio_server.claims import check_scope_claim, roles_of, scope_of

# Never HMAC: a key set is public, so anyone could sign with it.
_ASYMMETRIC = ["RS256", "RS384", "RS512", "PS256", "PS384", "PS512", "ES256", "ES384", "ES512", "EdDSA"]
CLOCK_DRIFT_SECONDS = 60
NO_TOKEN = "a valid, unexpired bearer token is needed"


@dataclass(frozen=True)
class Caller:
    """`scope` is the widest that the caller may use. `subject` names them in the audit log."""

    scope: Scope | str
    role: str | None = None
    subject: str | None = None
    roles: tuple[str, ...] = field(default=(), compare=False)
    """All that the token lists. A turn has one role: `admin` or `owner`, else one that a tool names, else `role`."""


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

    The audience, issuer and claim names are the identity provider's, and apply to the JWKS's tokens. `scope_claim`
    may be a template, such as `org:{org_id}/user:{sub}`.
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
        check_scope_claim(scope_claim)
        require_extra("jwt")
        import jwt

        self._secret = secret
        self._keys = jwt.PyJWKClient(jwks_url, timeout=10) if jwks_url else None
        self._expected: dict[str, Any] = {"audience": audience, "issuer": issuer}
        self._scope_claim, self._role_claim = scope_claim, role_claim

    async def __call__(self, token: str) -> Caller | None:
        import jwt

        try:
            if self._secret and jwt.get_unverified_header(token).get("alg") == "HS256":
                claims = jwt.decode(token, self._secret, ["HS256"], options={"require": ["exp"]})
                role = claims.get("role")
                return Caller(
                    Scope(claims.get("scope") or ""), role if isinstance(role, str) else None, claims.get("sub")
                )
            if not self._keys:
                return None
            key = await asyncio.to_thread(self._keys.get_signing_key_from_jwt, token)
            claims = jwt.decode(
                token, key, _ASYMMETRIC, options={"require": ["exp"]}, leeway=CLOCK_DRIFT_SECONDS, **self._expected
            )
            roles = roles_of(claims, self._role_claim)
            return Caller(scope_of(claims, self._scope_claim), next(iter(roles), None), claims.get("sub"), roles)
        except jwt.PyJWKClientConnectionError:
            raise ConfigError("the JWKS cannot be fetched, so tokens cannot be verified") from None
        except (jwt.PyJWTError, InputError, UnicodeError):
            return None

    def explain(self, token: str) -> str:
        """What to tell the bearer of a token that was not accepted: the setting that stands in its way, if one does."""
        import jwt

        try:
            if self._keys and jwt.get_unverified_header(token).get("alg") in _ASYMMETRIC:
                claims = jwt.decode(token, options={"verify_signature": False})
                scope_of(claims, self._scope_claim)
                if claims.get("aud") and not self._expected["audience"]:
                    return "the token names an audience; set audience under [plugins.server] to this service's"
        except InputError as error:
            return str(error)
        except (jwt.PyJWTError, UnicodeError):
            pass
        return NO_TOKEN


def configured_verifier(memory: Memory, secret: str | None) -> JwtVerifier:
    """The verifier of this secret, and of the identity provider that the server plugin's settings name."""
    provider = {"jwks_url", "audience", "issuer", "scope_claim", "role_claim"}
    return JwtVerifier(secret, **memory.host("server").settings.model_dump(include=provider))
