"""The statements in queries.sql, and the values that stand for scopes and times in them."""

import hashlib
import json
import re
import sys
from collections import defaultdict
from collections.abc import Iterable
from datetime import UTC, datetime, timedelta
from functools import lru_cache
from importlib.resources import files
from typing import Any, NamedTuple
from uuid import UUID

from dormio import Fence, Scope

_EPOCH = datetime(1970, 1, 1, tzinfo=UTC)
_MICROSECOND = timedelta(microseconds=1)


def script(name: str) -> str:
    return files(__package__).joinpath(name).read_text(encoding="utf-8")


def quoted(name: str) -> str:
    return '"' + name.replace('"', '""') + '"'


def statements(schema: str, extension_schema: str = "public") -> dict[str, str]:
    homes = {"dormio": quoted(schema), "pgvector": quoted(extension_schema)}
    text = re.sub(r"\b(dormio|pgvector)(?=\.)", lambda name: homes[name[0]], script("queries.sql"))
    return dict(part.split("\n", 1) for part in text.split("-- name: ")[1:])


class Address(NamedTuple):
    """Where a scope's rows are. Tenants that share a number only share a shard; scopes never share a hash."""

    tenant: int
    scope: UUID


@lru_cache(maxsize=4096)
def address(scope: Scope) -> Address:
    return Address(hashed(Scope(scope).root), UUID(bytes=hashlib.blake2b(scope.encode(), digest_size=16).digest()))


def hashed(text: str) -> int:
    return int.from_bytes(hashlib.blake2b(text.encode(), digest_size=8).digest(), signed=True)


def by_tenant(scopes: Iterable[Scope]) -> Iterable[tuple[int, list[Scope]]]:
    """Each tenant's number with its scopes, sorted and without repeats."""
    tenants = defaultdict(list)
    for scope in sorted(set(scopes)):
        tenants[address(scope).tenant].append(scope)
    return tenants.items()


def hashes(scopes: Iterable[Scope]) -> list[UUID]:
    return [address(scope).scope for scope in scopes]


def fence_json(fence: Fence | None) -> str | None:
    if fence is None:
        return None
    lineage = [each.hex for each in hashes(fence.scope.lineage)]
    return json.dumps({"tenant": address(fence.scope).tenant, "lineage": lineage, "erasures": fence.erasures})


def microseconds(time: datetime | None) -> int | None:
    return None if time is None else (time - _EPOCH) // _MICROSECOND


class Arguments(list[Any]):
    """A statement's arguments, for conditions that are put together as it is built."""

    def mark(self, value: object) -> str:
        self.append(value)
        return f"${len(self)}"

    def starts_with(self, column: str, prefix: str) -> str:
        """The condition as a range, which an index can serve whatever the prefix."""
        condition = f"{column} >= {self.mark(prefix)}"
        if stem := prefix.rstrip(chr(sys.maxunicode)):
            # No text holds a surrogate, and none can be sent.
            following = "\ue000" if stem[-1] == "\ud7ff" else chr(ord(stem[-1]) + 1)
            condition += f" AND {column} < {self.mark(stem[:-1] + following)}"
        return condition
