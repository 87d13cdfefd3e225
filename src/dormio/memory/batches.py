"""Asking the batch extractors what stored messages say."""

from __future__ import annotations

from dormio.contracts.records import Committed
from dormio.contracts.scope import Scope
from dormio.errors import ConfigError, ConflictError
from dormio.hosting.runtime import Runtime
from dormio.memory.commit import commit


def require_model(runtime: Runtime, scope: Scope) -> None:
    """Refuse `with_model` before anything is stored, if it could not be honoured."""
    runtime.models.require(scope)
    if not runtime.registry["batch_extractors"]:
        raise ConfigError('with_model needs the "backfill" plugin, which the "disable" setting has switched off')


async def learn_with_model(runtime: Runtime, scope: Scope, total: Committed) -> None:
    """Add to `total` what the model makes of its messages."""
    messages = [record for record in (*total.added, *total.known) if record.kind == "message"]
    for extractor in runtime.registry["batch_extractors"]:
        async for changes in extractor.extract(scope, messages):
            try:
                result = await commit(runtime, scope, changes.model_copy(update={"reason": extractor.name}))
            except ConflictError:
                total.refused.append("a batch was left unread, because its records changed while the model wrote")
                continue
            for name, items in vars(result).items():
                getattr(total, name).extend(items)
    # What this call both added and changed was, to its caller, only added.
    new, latest = {record.id for record in total.added}, {after.id: after for _, after in total.updated}
    total.added = [latest.get(record.id, record) for record in total.added]
    total.updated = [pair for pair in total.updated if pair[0].id not in new]
    await runtime.embedding.fill(scope)
