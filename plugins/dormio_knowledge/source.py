"""A LangChain retriever as one more source of hits."""

from __future__ import annotations

import asyncio
import logging
from typing import TYPE_CHECKING

from pydantic_core import to_jsonable_python

from dormio import Hit, Reason, Record, Scope, Search, hookimpl, stable_id, vocabulary

if TYPE_CHECKING:
    from langchain_core.documents import Document
    from langchain_core.retrievers import RetrieverLike

log = logging.getLogger("dormio")


class RetrieverSource:
    """A plugin, for `plugins=[...]`, that adds a retriever's documents to recall without storing them.

    It is asked on behalf of `scope` and the scopes below it, or of everyone if `scope` is None.
    """

    def __init__(
        self, retriever: RetrieverLike, *, scope: Scope | str | None, name: str = "retriever", timeout: float = 10
    ) -> None:
        self.name = name
        self._retriever = retriever
        self._scope = None if scope is None else Scope(scope)
        self._timeout = timeout

    @hookimpl
    def dormio_retrievers(self) -> list[RetrieverSource]:
        return [self]

    async def retrieve(self, search: Search, hits: list[Hit]) -> list[Hit]:
        if self._scope and not self._scope.covers(search.scope):
            return hits
        try:
            documents = await asyncio.wait_for(self._retriever.ainvoke(search.text), self._timeout)
        except Exception as error:
            log.warning('the source "%s" failed (%s); recall goes on without it', self.name, type(error).__name__)
            return hits
        records = {record.id: record for record in (self._record(document, search) for document in documents)}
        wanted = [record for record in records.values() if record.text.strip() and search.query.matches(record)]
        found = []
        for rank, record in enumerate(wanted[: search.limit]):
            # Its scores mean nothing beside ours, so each document takes the score of the memory of its own rank.
            score = hits[min(rank, len(hits) - 1)].score if hits else 1 / (1 + rank)
            found.append(Hit(record=record, score=score, why=(Reason(signal=self.name, score=score),)))
        return sorted([*hits, *found], key=lambda hit: -hit.score)

    def _record(self, document: Document, search: Search) -> Record:
        metadata = to_jsonable_python(document.metadata, fallback=str)
        return Record(
            id=stable_id(self.name, document.id, document.page_content),
            text=document.page_content,
            kind="passage",
            source="document",
            label="DOCUMENT",
            at=search.query.as_of or search.query.now,
            metadata=metadata
            | {vocabulary.DOCUMENT_SOURCE: str(metadata.get(vocabulary.DOCUMENT_SOURCE) or self.name)},
        )
