"""Other memories: Mem0's, the MCP memory server's, and Dormio's own export."""

from __future__ import annotations

from collections.abc import Iterable, Iterator, Mapping
from contextlib import closing, suppress
from pathlib import Path
from typing import Any

from dormio import Changes, Edge, InputError, Record, Scope, stable_id
from dormio.text.messages import first, keyword, role_of, words_of
from dormio_importers.items import Item, items, may_hold_json
from dormio_importers.pieces import Below, Piece, Reader, Skipped
from dormio_importers.times import time_of

EXPORT_VERSION = 1


class Mem0(Reader):
    """Several users each get a scope of their own, unless the option `user` picks one or `merge_users` is set."""

    def __init__(self, path: Path, options: Mapping[str, Any]) -> None:
        self._only = options.get("user")
        users = options.get("users") or mem0_users([path], options.get("encoding"))
        if self._only is not None and self._only not in users:
            raise InputError(f"{path.name} holds no memories of the user {self._only!r}")
        self._apart = len(users) > 1 and self._only is None and not options.get("merge_users")

    @staticmethod
    def recognises(fields: dict[str, Any]) -> bool:
        rows = _rows(fields)
        if rows == [fields]:
            return isinstance(fields.get("memory"), str)
        return fields.get("results", fields.get("memories")) == [] or any(
            "memory" in row or "content" in row for row in rows
        )

    def pieces(self, item: Item) -> Iterator[Piece]:
        for row in _rows(item.value):
            user, text = _user(row), words_of(first(row, "memory", "content"))
            if self._only not in (None, user):
                yield Skipped("another user's")
            elif keyword(row.get("state")) == "deleted":
                yield Skipped("deleted")
            elif not text:
                yield Skipped("no text")
            else:
                yield Below(Scope.of(user=user) if self._apart and user else None)
                yield _mem0_record(row, user, text)


def mem0_users(paths: Iterable[Path], encoding: str | None) -> set[str]:
    users: set[str] = set()
    for path in paths:
        with suppress(InputError):  # the damage is reported when the import reaches it
            for item in items(path, encoding):
                users.update(filter(None, map(_user, _rows(item.value))))
    return users


def _rows(value: object) -> list[dict[str, Any]]:
    if not isinstance(value, dict):
        return []
    rows = next((value[name] for name in ("results", "memories") if isinstance(value.get(name), list)), [value])
    if isinstance(value.get("memories"), list):  # a list that someone wrote by hand
        rows = [{"memory": row} if isinstance(row, str) else row for row in rows]
    return [row if isinstance(row, dict) else {} for row in rows]


def _user(row: dict[str, Any]) -> str | None:
    user = first(row, "user_id")
    return None if user is None else str(user)


def _mem0_record(row: dict[str, Any], user: str | None, text: str) -> Record:
    metadata = row["metadata"] if isinstance(row.get("metadata"), dict) else {}
    kept = {name: row[name] for name in ("categories", "agent_id", "run_id") if row.get(name)}
    # Mem0 rewrites a memory in place, so its text dates from the last update.
    time = time_of(row.get("updated_at")) or time_of(row.get("created_at"))
    record = Record(
        id=stable_id("mem0", user, row.get("id"), text),
        text=text,
        source="assistant" if role_of(row.get("role")) == "assistant" else "user",
        archived=keyword(row.get("state")) == "archived",
        metadata=kept | metadata,
    )
    return record.replace(at=time) if time else record


class McpMemory(Reader):
    """Names that differ only in case are one entity. A relation to a missing entity is a pending edge."""

    def __init__(self, path: Path, options: Mapping[str, Any]) -> None:
        self._entities: set[str] = set()
        self._written: set[str] = set()
        with suppress(InputError):  # the damage is reported when the import reaches it
            for item in items(path, options.get("encoding")):
                names = (words_of(entry.get("name")) for entry in _entries(item.value))
                self._entities.update(map(_entity_id, filter(None, names)))

    @staticmethod
    def recognises(fields: dict[str, Any]) -> bool:
        return any("relationType" in entry or "entityType" in entry for entry in _entries(fields))

    def pieces(self, item: Item) -> Iterator[Piece]:
        for entry in _entries(item.value):
            yield from self._relation(entry) if "relationType" in entry else self._entity(entry)

    def _entity(self, entry: dict[str, Any]) -> Iterator[Piece]:
        name, kind = words_of(entry.get("name")), words_of(entry.get("entityType"))
        if not name:
            yield Skipped("an entity with no name")
            return
        yield from self._named(name, kind)
        observations = entry.get("observations") or []
        for observation in map(words_of, observations if isinstance(observations, list) else [observations]):
            if not observation:
                yield Skipped("no text")
                continue
            id = stable_id("observation", name.casefold(), observation)
            yield Record(id=id, text=f"{name}: {observation}", subject=name)
            yield Edge(source=id, relation="mentions", target=_entity_id(name))

    def _relation(self, entry: dict[str, Any]) -> Iterator[Piece]:
        source, relation, target = (words_of(entry.get(name)) for name in ("from", "relationType", "to"))
        if not (source and relation and target):
            yield Skipped("an incomplete relation")
            return
        ends = [_entity_id(name) if _entity_id(name) in self._entities else name for name in (source, target)]
        id = stable_id("relation", source.casefold(), relation, target.casefold())
        # Recall finds records and not edges, so the relation is also put into words.
        yield Record(id=id, text=f"{source} {relation.replace('_', ' ')} {target}", subject=source)
        yield Edge(source=ends[0], relation=relation, target=ends[1], derived_from=(id,))

    def _named(self, name: str, kind: str) -> Iterator[Record]:
        if (id := _entity_id(name)) not in self._written:
            self._written.add(id)
            yield Record.entity(name, label=kind.upper() or None)


def _entries(value: object) -> list[dict[str, Any]]:
    """One line of the server's file, or the entities and relations of a whole graph as `read_graph` returns it."""
    if not isinstance(value, dict):
        return []
    lists = [value[name] for name in ("entities", "relations") if isinstance(value.get(name), list)] or [[value]]
    return [entry for entries in lists for entry in entries if isinstance(entry, dict)]


def _entity_id(name: str) -> str:
    return Record.entity(name).id


class Export(Reader):
    """The exported scope becomes the import's scope, and those below it keep their places."""

    def __init__(self, path: Path, options: Mapping[str, Any]) -> None:
        self._root: Scope | None = None

    @staticmethod
    def recognises(fields: dict[str, Any]) -> bool:
        return keyword(fields.get("type")) in ("dormio", "record", "edge")

    def pieces(self, item: Item) -> Iterator[Piece]:
        fields = dict(item.value)
        kind, scope = keyword(fields.pop("type")), Scope(fields.pop("scope"))
        if kind == "dormio":
            if fields["version"] not in (EXPORT_VERSION, str(EXPORT_VERSION)):
                raise InputError("this export was written by a newer Dormio; upgrade to read it")
            self._root = self._root or scope
        if self._root is None:
            raise InputError("the export's first line, which names its scope, is missing")
        if not self._root.covers(scope):
            raise InputError("this lies outside the scope that the export's first line names")
        yield Below(scope[len(self._root) + 1 :] or None)
        if kind == "record":
            yield Changes(restore=[Record.model_validate(fields)])
        elif kind == "edge":
            yield Edge.model_validate(fields)


def exported_scope(path: Path | str) -> Scope | None:
    """The scope that a Dormio export was taken from; None for any other file."""
    path = Path(path)
    if not (path.is_file() and may_hold_json(path)):
        return None
    with closing(items(path)) as found, suppress(InputError):
        header = next((item.value for item in found), None)
        if isinstance(header, dict) and header.get("type") == "dormio":
            return Scope(header.get("scope", ""))
    return None
