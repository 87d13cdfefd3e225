"""Dormio: a framework for AI agents that remember."""

from dormio.errors import ConflictError, DormioError, ErasedError, InputError, StoreError
from dormio.records import Changes, Edge, Hit, Query, Reason, Record
from dormio.scope import Scope
from dormio.store import Batch, Entry, Fence, Head, Match, Passage, StateStore, Store

__all__ = [
    "Batch",
    "Changes",
    "ConflictError",
    "DormioError",
    "Edge",
    "Entry",
    "ErasedError",
    "Fence",
    "Head",
    "Hit",
    "InputError",
    "Match",
    "Passage",
    "Query",
    "Reason",
    "Record",
    "Scope",
    "StateStore",
    "Store",
    "StoreError",
]
