"""remember, recall, list, history, forget and erase."""

import json
import sys
from datetime import datetime
from typing import Annotated, Any

import typer

from dormio import LAYERS, Changes, InputError, Layer, Memory, NotFoundError, Query, Record, Scope, as_time, vocabulary
from dormio.cli import LOCAL_SCOPE, JsonOption, ScopeOption, StoreOption, plain, print_json
from dormio_commands.showing import counted, say, show, warn_if_empty
from dormio_commands.topics import forget_topic, show_group

Layers = Annotated[list[str] | None, typer.Option("--layer", help=f"Only this layer: {', '.join(LAYERS)}.")]
Kinds = Annotated[list[str] | None, typer.Option("--kind", help="Only this kind, such as fact, message or passage.")]
Label = Annotated[str | None, typer.Option(help="Only labels that start with this.")]
Metadata = Annotated[list[str] | None, typer.Option(metavar="NAME=VALUE", help="Only records with this metadata.")]
After = Annotated[str | None, typer.Option(metavar="TIME", help="Only from this time on.")]
Before = Annotated[str | None, typer.Option(metavar="TIME", help="Only before this time.")]
AsOf = Annotated[str | None, typer.Option(metavar="TIME", help="What was true then, such as 2024-03-01.")]
Importance = Annotated[float | None, typer.Option(min=0, max=1, help="Only records at least this important.")]


async def remember(
    text: Annotated[str, typer.Argument(help="What to remember.")],
    key: Annotated[str | None, typer.Option(help="Replace the earlier value of this key, such as home_city.")] = None,
    at: Annotated[str | None, typer.Option(metavar="TIME", help="When it became true; now by default.")] = None,
    label: Annotated[str | None, typer.Option(help="A label to group it by, such as PROFILE.")] = None,
    importance: Annotated[float | None, typer.Option(min=0, max=1, help="From 0 to 1; 0.5 by default.")] = None,
    always: Annotated[bool, typer.Option("--always", help="Put it in every briefing.")] = False,
    scope: ScopeOption = LOCAL_SCOPE,
    store: StoreOption = None,
    as_json: JsonOption = False,
) -> None:
    """Store a fact."""
    fields: dict[str, Any] = {"label": label, "importance": importance, "always": always or None}
    async with Memory.open(store) as memory:
        given = {name: value for name, value in fields.items() if value is not None}
        record = await memory.remember(scope, text, key=key, at=at, **given)
    if as_json:
        print_json(record)
    else:
        show(record)


async def recall(
    query: Annotated[str, typer.Argument(help="A question, or a few words.")],
    limit: Annotated[int, typer.Option(help="The most hits to print.")] = 10,
    as_of: AsOf = None,
    layer: Layers = None,
    kind: Kinds = None,
    label: Label = None,
    metadata: Metadata = None,
    after: After = None,
    before: Before = None,
    min_importance: Importance = None,
    why: Annotated[bool, typer.Option("--why", help="Say which signals found each hit.")] = False,
    scope: ScopeOption = LOCAL_SCOPE,
    store: StoreOption = None,
    as_json: JsonOption = False,
) -> None:
    """Find what memory holds about something, best first."""
    where = _where(layer, kind, label, metadata, after, before, min_importance)
    async with Memory.open(store) as memory:
        hits = await memory.recall(scope, query, limit=limit, as_of=as_of, where=where)
        if not (hits or as_json):
            await warn_if_empty(memory, scope)
    if as_json:
        print_json(hits)
        return
    for hit in hits:
        show(hit.record, spans=hit.spans, note="(since changed)" if hit.outdated else "")
        if why:
            signals = (" > ".join((f"{reason.signal} {reason.score:.2f}", *reason.path)) for reason in hit.why)
            say(f"    score {hit.score:.2f}: {', '.join(signals)}")
    if not hits:
        say("Nothing found.")


async def list_records(
    limit: Annotated[int, typer.Option(min=1, max=1_000_000, help="The most records to print.")] = 50,
    offset: Annotated[int, typer.Option(min=0, max=10**9, help="How many to pass over first.")] = 0,
    as_of: AsOf = None,
    layer: Layers = None,
    kind: Kinds = None,
    label: Label = None,
    metadata: Metadata = None,
    after: After = None,
    before: Before = None,
    min_importance: Importance = None,
    everything: Annotated[bool, typer.Option("--all", help="Also replaced, archived and expired records.")] = False,
    scope: ScopeOption = LOCAL_SCOPE,
    store: StoreOption = None,
    as_json: JsonOption = False,
) -> None:
    """List what a scope can see, newest first."""
    query = _where(layer, kind, label, metadata, after, before, min_importance).replace(
        as_of=_time(as_of), history=everything, hidden=everything, order="-at", offset=offset, limit=limit
    )
    async with Memory.open(store) as memory:
        records = await memory.find(scope, query)
        if not (records or as_json):
            await warn_if_empty(memory, scope)
    _print(records, as_json)
    if len(records) == limit and not as_json:
        say(f"There may be more: --offset {offset + limit}")


async def history(
    key: Annotated[str, typer.Argument(help="A fact's key, such as home_city.")],
    subject: Annotated[str | None, typer.Option(help="Only this speaker's values.")] = None,
    scope: ScopeOption = LOCAL_SCOPE,
    store: StoreOption = None,
    as_json: JsonOption = False,
) -> None:
    """Show every value that a key has had, oldest first."""
    async with Memory.open(store) as memory:
        _print(await memory.history(scope, key, subject=subject), as_json)


async def forget(
    ids: Annotated[list[str] | None, typer.Argument(help="Record ids, as recall and list print them.")] = None,
    key: Annotated[str | None, typer.Option(help="Forget every value that this key has had.")] = None,
    document: Annotated[str | None, typer.Option(help="Forget an imported document, such as handbook.md.")] = None,
    about: Annotated[
        str | None, typer.Option(help='Preview a topic, such as "my divorce". With ids from the preview, forget those.')
    ] = None,
    scope: ScopeOption = LOCAL_SCOPE,
    store: StoreOption = None,
    as_json: JsonOption = False,
) -> None:
    """Delete records for good, with what was derived from them alone."""
    if sum(map(bool, (ids or about, key, document))) != 1:
        raise InputError("say what to forget: record ids, --about, --key or --document, and only one of these")
    async with Memory.open(store) as memory:
        if about:
            return await forget_topic(memory, scope, about, [id.strip("[]") for id in ids or ()], as_json)
        if ids:
            records = [await memory.get(scope, id.strip("[]")) for id in ids]
        else:
            query = (
                Query(keys=(key,)) if key else Query(sources=("document",), metadata={vocabulary.DOCUMENT: document})
            )
            records = await memory.find(scope, query.replace(history=True, hidden=True), inherited=False)
        if not records:
            raise NotFoundError(f'"{scope}" holds no such {"key" if key else "document"}')
        result = await memory.commit(scope, Changes(forget=records, reason="forget"))
    forgotten = result.forgotten
    if as_json:
        doubtful = {"doubtful": [record.id for record in result.doubtful]} if result.doubtful else {}
        print_json({"forgotten": forgotten} | doubtful)
    else:
        related = len(forgotten) - len({record.id for record in records})
        also = f", and its traces in {counted(related, 'other')}" if related else ""
        say(f"Forgot {counted(len(forgotten) - related, 'record')}{also}.")
        show_group("These hold the same value, but may be about someone or something else. They stay:", result.doubtful)
    return None


async def erase(
    yes: Annotated[bool, typer.Option("--yes", help="Do not ask first.")] = False,
    scope: ScopeOption = LOCAL_SCOPE,
    store: StoreOption = None,
    as_json: JsonOption = False,
) -> None:
    """Erase a scope and all below it, for good."""
    question = plain(f'Erase "{Scope(scope)}" and everything below it, for good?')
    if not (yes or (sys.stdin.isatty() and typer.confirm(question, err=True))):
        raise InputError(f'nothing was erased; pass --yes to erase "{scope}" and everything below it')
    async with Memory.open(store) as memory:
        counts = await memory.erase(scope)
    if as_json:
        print_json(counts)
    else:
        say(f"Erased {', '.join(counted(count, name.removesuffix('s')) for name, count in counts.items())}.")


def _print(records: list[Record], as_json: bool) -> None:
    if as_json:
        print_json(records)
        return
    for record in records:
        show(record)
    if not records:
        say("Nothing found.")


def _where(
    layers: list[str] | None,
    kinds: list[str] | None,
    label: str | None,
    metadata: list[str] | None,
    after: str | None,
    before: str | None,
    min_importance: float | None,
) -> Query:
    return Query(
        layers=tuple(map(_layer, layers)) if layers else None,
        kinds=tuple(kinds) if kinds else None,
        label=label,
        metadata=dict(map(_pair, metadata)) if metadata else None,
        after=_time(after),
        before=_time(before),
        min_importance=min_importance,
    )


def _time(written: str | None) -> datetime | None:
    return None if written is None else as_time(written)


def _layer(name: str) -> Layer:
    for layer in LAYERS:
        if layer == name.lower():
            return layer
    raise InputError(f'"{name}" is not a layer; these are: {", ".join(LAYERS)}')


def _pair(written: str) -> tuple[str, Any]:
    name, equals, value = written.partition("=")
    if not equals:
        raise InputError("--metadata is written NAME=VALUE, as in topic=travel")
    try:
        return name, json.loads(value)
    except (ValueError, RecursionError):
        return name, value
