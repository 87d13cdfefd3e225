"""What the built-in phases share."""

from __future__ import annotations

from collections.abc import Sequence
from datetime import datetime, timedelta
from importlib.resources import files

from dormio import Edge, Event, Host, Query, Record, Scope, Sleep, events, vocabulary
from dormio_deep_sleep.settings import Settings
from dormio_deep_sleep.usage import Usage

FACTS = Query(kinds=("fact",), layers=("semantic",))
ENTITIES = Query(kinds=("entity",), layers=("semantic",))
MESSAGES = Query(kinds=("message",), layers=("episodic",))
# The ids of the entities and summaries that sleep makes begin with this.
MADE = "sleep-"
PAGE = 2000
PAUSE = timedelta(hours=6)


class BuiltIn:
    """A phase reads on the event loop and thinks in a thread, so that turns go on meanwhile."""

    name: str
    title: str
    about: str
    after: tuple[str, ...] = ()
    nap = False

    def __init__(self, host: Host[Settings]) -> None:
        self.host = host

    @property
    def usage(self) -> Usage:
        observers = self.host.memory.registry.plugins[self.host.name].provides["observers"]
        return next(observer for observer in observers if isinstance(observer, Usage))

    def settings(self, sleep: Sleep) -> Settings:
        return self.host.settings_for(sleep.scope)

    async def forgotten(self, sleep: Sleep) -> set[str]:
        """The ids of what sleep once made and must not make again."""
        entry = await self.host.state.get(sleep.scope, "forgotten")
        return set(entry.value if entry else ())


class Forgotten:
    name = "sleep_forgotten"
    types = ("changed",)

    def __init__(self, host: Host[Settings]) -> None:
        self._host = host

    async def observe(self, event: Event) -> None:
        if isinstance(event, events.Changed) and (made := {id for id in event.forgotten if id.startswith(MADE)}):
            await self._host.state.update(Scope(event.scope), "forgotten", lambda ids: sorted(made.union(ids or ())))


async def read(sleep: Sleep, query: Query) -> list[Record]:
    """All that matches, a page at a time, so that no one read holds the store or the event loop for long."""
    found = page = await sleep.find(query.replace(limit=PAGE))
    while page:
        page = await sleep.find(query.replace(past=page[-1].position, limit=PAGE))
        found += page
    return found


async def edges_of(sleep: Sleep, records: Sequence[Record]) -> list[Edge]:
    """The edges that touch these records, each once, in an order that depends on nothing else."""
    found: dict[tuple[str, str, str], Edge] = {}
    for start in range(0, len(records), PAGE // 4):
        page = await sleep.edges([record.id for record in records[start : start + PAGE // 4]])
        found |= {(edge.source, edge.relation, edge.target): edge for edge in page}
    return list(found.values())


def sittings(messages: Sequence[Record], least: int = 1, most: int | None = None) -> list[list[Record]]:
    """Each conversation, parted at a long pause once a part has `least` messages, and anywhere once it has `most`."""
    parts: list[list[Record]] = []
    current: dict[str | None, list[Record]] = {}
    for message in sorted(messages, key=lambda message: message.at):
        part = current.get(message.conversation)
        if not part or len(part) == most or (len(part) >= least and message.at - part[-1].at > PAUSE):
            parts.append(part := [])
            current[message.conversation] = part
        part.append(message)
    return parts


def hour_of(sleep: Sleep) -> datetime:
    """Ages are judged on the hour. In a large scope something would otherwise come of age between any two runs."""
    return sleep.now.replace(minute=0, second=0, microsecond=0)


def noting(record: Record, **metadata: object) -> Record:
    return record.model_copy(update={"metadata": record.metadata | metadata})


def resting_on(kept: Record, copy: Record) -> Record:
    """The copy, derived from the kept record alone, so that forgetting that one forgets both."""
    metadata = {name: value for name, value in copy.metadata.items() if name != vocabulary.DIRECT}
    return copy.model_copy(update={"derived_from": (kept.id,), "metadata": metadata})


def folded(name: str) -> str:
    return " ".join(name.casefold().split())


def resource(path: str) -> str:
    return files(__package__).joinpath(path).read_text(encoding="utf-8")
