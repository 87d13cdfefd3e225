"""Records and batches as the functions in writing.sql take them, and rows as records again."""

import json
from collections import Counter
from collections.abc import Sequence
from typing import Any

import numpy as np
from pgvector import Vector

from dormio import Batch, Edge, InputError, Passage, Record, Vectors
from dormio.text import passages_of
from dormio.text.analysis import Analysed, analysis_of
from dormio_postgres.filters import tags
from dormio_postgres.sql import microseconds

_COLUMNS = ("id", "version", "importance", "archived", "layer", "kind", "source", "key", "label", "conversation")
_PLACED = b'{"scope":%b,"position":%d,"version":%d,%b'
_SET_BY_THE_STORE = {"scope", "position", "version"}


def batch_json(batch: Batch) -> str:
    links = {edge.id: edge for edge in batch.link}
    parts = {
        "require": batch.require,
        "delete": [{"id": record.id, "version": record.version} for record in batch.delete],
        "put": [_row(record) | _index(record, passages) for record, passages in batch.put],
        "unlink": [*(edge.id for edge in batch.unlink), *links],
        "link": [
            {"id": id, "source": edge.source, "target": edge.target, "pending": edge.pending, "body": _body(edge)}
            for id, edge in links.items()
        ],
        "purge": batch.purge,
    }
    return json.dumps(parts, ensure_ascii=False, separators=(",", ":"))


def record_of(scope: str, position: int, version: int, body: str) -> Record:
    placed = f'{{"scope":{json.dumps(scope)},"position":{position},"version":{version},{body[1:]}'
    return Record.model_validate_json(placed)


def edge_of(scope: str, body: str) -> Edge:
    return Edge.model_validate_json(f'{{"scope":{json.dumps(scope)},{body[1:]}')


def vectors_of(passages: Sequence[bytes]) -> Vectors:
    """The codec is called here, and not registered, since a connection may belong to the user's own pool."""
    return np.array([Vector.from_binary(data).to_numpy() for data in passages], np.float32)


def analysed_of(scope: str, rows: Sequence[Any], most: int) -> Analysed:
    """From rows that were read until they had `most` passages."""
    ids, positions, versions, own, kept, counts, blobs, passages = zip(*rows, strict=True) if rows else [()] * 8
    path, placed = json.dumps(scope).encode(), zip(positions, versions, own, strict=True)
    bodies = [_PLACED % (path, position, version, body[1:]) for position, version, body in placed]
    analyses = [each or analysis_of(Record.model_validate_json(body)) for each, body in zip(kept, bodies, strict=True)]
    # As pgvector sends it, a vector is four bytes that give its length and then its numbers.
    sent = np.frombuffer(b"".join(blobs), ">f4").reshape(sum(counts), -1 if any(counts) else 0)
    is_cut = bool(rows) and passages[-1] >= most
    return Analysed(ids, positions, bodies, analyses, counts, sent[:, 1:].astype(np.float32), is_cut)


def reanalysis_json(scope: str, rows: Sequence[Any]) -> str:
    """Each record's analysis, and its postings if they are not those in the index."""
    items = []
    for position, version, body, count, length, terms in rows:
        record = record_of(scope, position, version, body)
        item, index = {"position": position, "version": version}, _index(record, passages_of(record))
        is_stale = index["passages"] == count and (index["length"], set(index["terms"])) != (length, set(terms))
        items.append(item | {"analysis": _analysis(record)} | (index if is_stale else {}))
    return json.dumps(items, ensure_ascii=False)


def _analysis(record: Record) -> str:
    return "\\x" + analysis_of(record).hex()


def _row(record: Record) -> dict[str, Any]:
    body = _body(record)
    return {
        **{name: getattr(record, name) for name in _COLUMNS},
        **{name: microseconds(getattr(record, name)) for name in ("at", "until", "expires_at")},
        "derived_from": list(set(record.derived_from)),
        "tags": tags(json.loads(body)["metadata"]) if record.metadata else [],
        "body": body,
        "analysis": _analysis(record),
    }


def _index(record: Record, passages: Sequence[Passage] | None) -> dict[str, Any]:
    if passages is None and record.version:
        return {}
    postings = [
        (term, number, frequency, len(passage.terms))
        for number, passage in enumerate(passages or ())
        for term, frequency in Counter(passage.terms).items()
    ]
    return {
        "postings": postings,
        "terms": list({term for term, *_ in postings}),
        "passages": len(passages or ()),
        "length": sum(len(passage.terms) for passage in passages or ()),
    }


def _body(value: Record | Edge) -> str:
    try:
        return value.model_dump_json(exclude=_SET_BY_THE_STORE, exclude_none=True)
    except ValueError:
        raise InputError("metadata must be made of JSON values, and text must hold no lone surrogate") from None
