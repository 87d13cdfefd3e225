"""The scope and the roles in an identity provider's token."""

from __future__ import annotations

import re
import tomllib
from collections.abc import Mapping
from functools import reduce
from importlib.resources import files
from typing import Any

from dormio import ConfigError, InputError, Scope

Claims = Mapping[str, Any]

_WORDS = tomllib.loads(files(__package__).joinpath("claims.toml").read_text("utf-8"))
_OWNERS, _ACTIONS, _RESOURCES = (frozenset(_WORDS[name].split()) for name in ("owners", "actions", "resources"))
_PLACEHOLDER = re.compile(r"\{([^{}]+)\}")
_ADVICE = 'set scope_claim under [plugins.server] to a claim that holds a scope, or to a template such as "user:{sub}"'


def check_scope_claim(setting: str) -> None:
    shape = _PLACEHOLDER.sub("*", setting)
    is_path = all(re.fullmatch(r"[\w.-]+:[^{}]+", step) for step in shape.split("/"))
    if set("{}") & set(setting) and shape != "*" and not is_path:
        raise ConfigError('scope_claim is the name of a claim, or a template such as "org:{org_id}/user:{sub}"')


def scope_of(claims: Claims, setting: str) -> Scope:
    """Raises an `InputError` that names the setting, and quotes nothing of the token."""
    if (whole := _PLACEHOLDER.fullmatch(setting)) is None and "{" in setting:
        return _filled(setting, claims)
    name = whole[1] if whole else setting
    try:
        scope = Scope(claim(claims, name))
    except InputError:
        if name == "sub":
            return _filled("user:{sub}", claims)
        raise InputError(f'the token\'s "{name}" claim holds no memory scope; {_ADVICE}') from None
    if setting == "scope" and not _is_no_permission(scope, claims.get("sub")):
        raise InputError(f'the token\'s "scope" claim may be a permission that many users hold; {_ADVICE}')
    return scope


def roles_of(claims: Claims, setting: str) -> tuple[str, ...]:
    """Those that the server itself knows come first."""
    found = claim(claims, setting)
    roles = [role for role in (found if isinstance(found, list) else [found]) if isinstance(role, str)]
    return tuple(sorted(roles, key=lambda role: (role != "admin", role != "owner")))


def claim(claims: Any, name: str) -> Any:
    """Dots lead into nested claims, unless they belong to a name, as in `https://shop.example/roles`."""
    if not isinstance(claims, Mapping):
        return None
    if name in claims:
        return claims[name]
    nested = (claim(inner, name[len(key) + 1 :]) for key, inner in claims.items() if name.startswith(f"{key}."))
    return next((value for value in nested if value is not None), None)


def _filled(template: str, claims: Claims) -> Scope:
    """Each id is escaped, so that no claim's value can add a level."""

    def value(placeholder: re.Match[str]) -> str:
        found = claim(claims, placeholder[1])
        if isinstance(found, bool) or not isinstance(found, str | int) or found == "":
            raise InputError(f'the token has no "{placeholder[1]}" claim, which scope_claim needs')
        return str(found)

    steps = (step.partition(":") for step in re.split(r"/(?![^{}]*\})", template))
    first, *rest = ((kind, _PLACEHOLDER.sub(value, id)) for kind, _, id in steps)
    return reduce(lambda scope, step: scope.child(*step), rest, Scope.of(**dict([first])))


def _is_no_permission(scope: Scope, subject: object) -> bool:
    """In OAuth, `scope` lists what a token may do. So it is taken for a memory scope only if it plainly is one."""
    (kind, id), *below = scope.steps
    if scope.steps[-1][1] == subject:
        return not re.search(r"\s[^/\s]*:", scope)
    if re.search(r"\s", scope) or kind.lower() in _ACTIONS | {"urn"}:
        return False
    words = {word.lower() for word in re.findall(r"[A-Z]?[a-z]+|[A-Z]+", id)}
    return bool(below) or (
        kind.lower() in _OWNERS and not re.search("[:*]", id) and not words & (_ACTIONS | _RESOURCES)
    )
