"""A briefing's I/O: what is known, the request's vectors, and the messages behind the likeliest items."""

from __future__ import annotations

from typing import Any

from dormio import Hit, Host, Search
from dormio.text import query_terms, terms

from .cache import Cache
from .choosing import Choosing, chances_of
from .relevance import Request
from .traits import mode_of

MAX_MESSAGE = 2000
EARLIER_CHARACTERS = 200
EARLIER_TURNS = 2


class Briefer:
    def __init__(self, host: Host[Any]) -> None:
        self._host = host
        self.cache = Cache(host.store, host.embedder)

    async def hits(self, search: Search, recalled: list[Hit]) -> list[Hit]:
        if not (known := await self.cache.current(search.scope.lineage)):
            return recalled
        request = await self._request(search, recalled)
        choosing = Choosing(search, request, known, recalled)
        if wanted := choosing.messages_wanted():
            query = search.query.replace(ids=tuple(wanted), kinds=("message",), sources=("user",))
            for message in await self._host.store.find([search.scope], query):
                if message.searchable and message.id in known[search.scope].said_in:
                    choosing.add_message(message, wanted[message.id])
        return choosing.hits()

    async def _request(self, search: Search, recalled: list[Hit]) -> Request:
        text = search.text
        if len(text) > MAX_MESSAGE:  # what someone wants from a long paste stands before it or after it
            text = f"{text[: MAX_MESSAGE // 2]} {text[-MAX_MESSAGE // 2 :]}"
        said = [
            each.text[:EARLIER_CHARACTERS] for each in search.earlier if each.source == "user" and each.text != text
        ]
        earlier = " ".join(said[-EARLIER_TURNS:])
        vectors = await self._host.embed([text, f"{earlier} {text}"] if earlier else [text], query=True)
        mode = mode_of(self._host.embedder, None if vectors is None else vectors[0])
        words = frozenset(query_terms(text)), frozenset(terms(earlier))
        ids = frozenset(each.id for each in search.earlier)
        return Request(*words, ids, vectors, mode, chances_of(recalled), search.query.now)
