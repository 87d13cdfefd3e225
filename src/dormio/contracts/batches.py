"""Learning from stored messages with the chat model."""

from __future__ import annotations

from collections.abc import AsyncIterator, Sequence
from typing import Protocol

from dormio.contracts.protocols import Named
from dormio.contracts.records import Changes, Record
from dormio.contracts.scope import Scope


class BatchExtractor(Named, Protocol):
    """Runs only for `add_messages(with_model=True)`, once the messages are stored. It may call the model."""

    def extract(self, scope: Scope, messages: Sequence[Record]) -> AsyncIterator[Changes]:
        """Each `Changes` is committed before the next is asked for. Some messages may have been given before."""
