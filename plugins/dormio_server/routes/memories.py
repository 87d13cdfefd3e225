"""Records of all five layers."""

import asyncio
import tempfile
from pathlib import Path
from typing import Annotated, Any

from fastapi import Query as Parameter
from fastapi import Request
from pydantic import BaseModel, Field

from dormio import LAYERS, Hit, InputError, Layer, Query, Record, as_time
from dormio_domains import Domains, DomainStatus
from dormio_importers import ImportReport, import_file
from dormio_reminders import Reminders
from dormio_server.failures import Refusal
from dormio_server.gate import Admitted, Routes, chunks
from dormio_server.paging import Body, Page, Paged

route = Routes("memory")

MAX_COUNT = 10_000
MAX_HITS = 1000
# Other kinds keep their workings in their metadata, and have routes of their own.
_PLAIN_KINDS = ("fact", "event", "note")
Share = Annotated[float, Field(ge=0, le=1)]
Time = Annotated[str, Field(examples=["2024-03-01T09:00:00Z"], description="ISO 8601; UTC if it has no offset.")]


class NewMemory(Body):
    text: str = Field(min_length=1)
    key: str | None = None
    subject: str | None = None
    label: str | None = None
    at: Time | None = None
    importance: Share | None = None
    pinned: bool = False
    metadata: dict[str, Any] = Field(default_factory=dict)
    due: Time | None = None
    """Prospective only, like `condition`."""
    condition: str | None = None
    steps: list[str] | None = None
    """Procedural only: the tools' names. A new skill is a draft."""


class Edit(Body):
    text: str = Field(default="", min_length=1)
    label: str | None = None
    importance: Share = 0.5
    pinned: bool = False
    archived: bool = False
    metadata: dict[str, Any] = Field(default_factory=dict)


class LayerStatus(BaseModel):
    enabled: bool
    count: int
    more: bool
    """There are more than `count`, where counting stops."""


class Status(BaseModel):
    scope: str
    layers: dict[Layer, LayerStatus]
    embedder: str | None
    domains: dict[str, DomainStatus]


@route("GET", "/memories")
async def list_memories(
    call: Admitted,
    window: Paged,
    layer: Layer | None = None,
    kind: str | None = None,
    label: str | None = None,
    as_of: Time | None = None,
    history: Annotated[bool, Parameter(description="Also replaced and archived records.")] = False,
    inherited: bool = True,
) -> Page[Record]:
    """The latest first."""
    query = _where(layer, kind, label, as_of).replace(history=history, hidden=history, order="-at")
    page = query.replace(offset=window.offset, limit=window.limit)
    # Shadowed and filtered records leave a page short, so the store itself is asked whether more follow.
    scopes = call.scope.lineage if inherited else [call.scope]
    beyond = page.replace(offset=window.offset + window.limit, limit=1, now=call.host.now())
    items = _listed(await call.memory.find(call.scope, page, inherited=inherited))
    return Page(items=items, next=str(beyond.offset) if await call.host.store.find(scopes, beyond) else None)


@route("GET", "/memories/status")
async def memory_status(call: Admitted) -> Status:
    """How much each layer holds, and what each domain still lacks."""
    memory, layers = call.memory, {}
    for layer in LAYERS:
        found = await memory.find(call.scope, Query(layers=(layer,), limit=MAX_COUNT + 1))
        enabled = layer in memory.settings.for_scope(call.scope).layers
        layers[layer] = LayerStatus(enabled=enabled, count=len(_listed(found[:MAX_COUNT])), more=len(found) > MAX_COUNT)
    domains = await Domains(memory).status(call.scope) if "domains" in memory.registry.plugins else {}
    return Status(scope=call.scope, layers=layers, embedder=call.host.embedder, domains=domains)


@route("GET", "/memories/search")
async def search_memories(
    call: Admitted,
    q: str,
    window: Paged,
    layer: Layer | None = None,
    kind: str | None = None,
    label: str | None = None,
    as_of: Time | None = None,
) -> Page[Hit]:
    """The best first, each with why it was found."""
    where = _where(layer, kind, label, as_of)
    return window.of(await call.memory.recall(call.scope, q, limit=min(window.reach, MAX_HITS), where=where))


@route(
    "POST",
    "/memories/import",
    openapi_extra={
        "requestBody": {"content": {"application/octet-stream": {"schema": {"type": "string", "format": "binary"}}}}
    },
)
async def import_memories(
    call: Admitted,
    request: Request,
    name: Annotated[
        str, Parameter(max_length=200, description="The file's name, which documents are cited by.")
    ] = "upload.json",
    dry_run: bool = False,
) -> ImportReport:
    """Import the body: any file that `dormio import` reads."""
    if request.headers.get("content-type", "").startswith("multipart/"):
        raise Refusal(415, "unsupported_media_type", "send the file itself as the body, as curl --data-binary does")
    suffix = Path(name).suffix
    with tempfile.TemporaryDirectory() as folder:
        path = Path(folder, "upload" + (suffix if suffix[1:].isalnum() and len(suffix) < 12 else ""))
        with path.open("wb") as file:
            async for chunk in chunks(request, int(call.host.settings_for(call.scope).max_import_mb * 1e6)):
                await asyncio.to_thread(file.write, chunk)
        try:
            return await import_file(call.memory, call.scope, path, dry_run=dry_run, options={"name": name})
        except InputError as error:
            raise InputError(str(error).replace(str(path), name).replace(path.name, name)) from None


@route("POST", "/memories/{layer}", status_code=201)
async def add_memory(call: Admitted, layer: Layer, body: NewMemory) -> Record:
    fields = body.model_dump(exclude={"text", "due", "condition", "steps"}, exclude_none=True)
    for name, needs in (("due", "prospective"), ("condition", "prospective"), ("steps", "procedural")):
        if getattr(body, name) is not None and layer != needs:
            raise InputError(f'"{name}" is only for the {needs} layer')
    if layer in ("prospective", "procedural") and fields.pop("metadata"):
        raise InputError(f'the {layer} layer takes no "metadata"')
    if body.due or body.condition:
        reminder = await Reminders(call.memory).create(
            call.scope, body.text, due=body.due, condition=body.condition, **fields
        )
        return await call.memory.get(call.scope, reminder.id)
    if layer == "procedural":
        fields |= {"searchable": False, "metadata": {"status": "draft", "steps": body.steps or []}}
    return await call.memory.remember(call.scope, body.text, layer=layer, **fields)


@route("GET", "/memories/{id}")
async def get_memory(call: Admitted, id: str) -> Record:
    return await call.memory.get(call.scope, id)


@route("PATCH", "/memories/{id}")
async def edit_memory(call: Admitted, id: str, body: Edit) -> Record:
    """Change the fields that are given."""
    fields = body.model_dump(exclude_unset=True)
    if "metadata" in fields and (kind := (await call.memory.get(call.scope, id)).kind) not in _PLAIN_KINDS:
        raise InputError(f"the metadata of a {kind} cannot be edited")
    return await call.memory.update(call.scope, id, **fields)


@route("DELETE", "/memories/{id}", status_code=204)
async def forget_memory(call: Admitted, id: str) -> None:
    """Forget it for good."""
    await call.memory.forget(call.scope, id)


@route("GET", "/memories/{id}/history")
async def memory_history(call: Admitted, id: str, window: Paged) -> Page[Record]:
    """Every value that its key has had, oldest first."""
    record = await call.memory.get(call.scope, id)
    return window.of(
        await call.memory.history(call.scope, record.key, subject=record.subject or "") if record.key else [record]
    )


def _listed(records: list[Record]) -> list[Record]:
    """Without the empty sections of active memories, which hold only their names."""
    return [record for record in records if record.searchable or record.kind != "note_section"]


def _where(layer: Layer | None, kind: str | None, label: str | None, as_of: str | None) -> Query:
    layers, kinds = (layer,) if layer else None, (kind,) if kind else None
    return Query(layers=layers, kinds=kinds, label=label or None, as_of=as_time(as_of) if as_of else None)
