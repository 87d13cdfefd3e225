"""Records of all five layers."""

from typing import Annotated, Any, Literal, get_args

from fastapi import APIRouter
from fastapi import Query as Parameter
from pydantic import BaseModel, Field, StrictBool, StrictFloat
from starlette.convertors import StringConvertor, register_url_convertor

from dormio import LAYERS, ConfigError, Forgotten, Hit, InputError, Layer, Query, Record, as_time, vocabulary
from dormio_server.call import Admitted, Call
from dormio_server.paging import Body, Page, Paged, Window

router = APIRouter(tags=["memory"])

MAX_COUNT = 10_000
MAX_HITS = 1000
# Other kinds keep their workings in their metadata, and have routes of their own.
PlainKind = Literal["fact", "event", "note"]
Share = Annotated[float, Field(ge=0, le=1)]
Time = Annotated[
    str, Field(examples=["2024-03-01T09:00:00Z"], description="ISO 8601 (UTC if it has no offset), or Unix time.")
]


class _LayerName(StringConvertor):
    regex = "(?!import$)[^/]+"  # POST /memories/import is the importers plugin's


register_url_convertor("dormio_layer", _LayerName())


class RecordFields(Body):
    """Those that a reminder does not take."""

    id: str | None = Field(default=None, min_length=1, description="With one, the request is safe to send again.")
    kind: PlainKind | None = None
    always: StrictBool | None = None
    source: Literal["user", "assistant", "tool", "document", "derived"] | None = None
    speaker: str | None = None
    conversation: str | None = None
    confidence: Share | None = None
    until: Time | StrictFloat | None = None
    expires_at: Time | StrictFloat | None = None
    searchable: bool | None = None


class NewMemory(RecordFields):
    text: str = Field(min_length=1)
    key: str | None = None
    subject: str | None = None
    label: str | None = None
    at: Time | StrictFloat | None = None
    importance: Share | None = None
    pinned: bool = False
    metadata: dict[str, Any] = Field(default_factory=dict)
    due: Time | StrictFloat | None = None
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
    always: StrictBool | None = None
    confidence: Share = 1.0
    until: Time | StrictFloat | None = None
    expires_at: Time | StrictFloat | None = None
    metadata: dict[str, Any] = Field(default_factory=dict)
    expected: dict[str, Any] | None = None
    """Fields as they were read. If one has changed since, nothing is saved, and the answer is 409."""


class Topic(Body):
    topic: str = Field(examples=["my divorce"])


class Confirmation(Topic):
    ids: list[str] = Field(max_length=MAX_COUNT)
    """Of the preview's `sure` and `doubtful` records, those to forget."""


class LayerStatus(BaseModel):
    enabled: bool
    count: int
    more: bool
    """There are more than `count`, where counting stops."""


class Status(BaseModel, extra="allow"):
    """Plugins add sections of their own."""

    scope: str
    layers: dict[Layer, LayerStatus]
    embedder: str | None
    domains: dict[str, Any] = {}


@router.get("/memories")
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
    page = await page_of(call, query, window, inherited)
    return Page(items=_listed(page.items), next=page.next)


@router.get("/memories/status")
async def memory_status(call: Admitted) -> Status:
    """How much each layer holds, and what plugins report, such as what each domain still lacks."""
    memory, layers = call.memory, {}
    for layer in LAYERS:
        found = await memory.find(call.scope, Query(layers=(layer,), limit=MAX_COUNT + 1))
        enabled = layer in memory.settings.for_scope(call.scope).layers
        layers[layer] = LayerStatus(enabled=enabled, count=len(_listed(found[:MAX_COUNT])), more=len(found) > MAX_COUNT)
    sections = {item.key: await item.read(call.scope) for _, item in call.host.collect("status_sections")}
    return Status(scope=call.scope, layers=layers, embedder=call.host.embedder, **sections)


@router.get("/memories/search")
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


@router.post("/memories/{layer:dormio_layer}", status_code=201)
async def add_memory(call: Admitted, layer: Layer, body: NewMemory) -> Record:
    fields = body.model_dump(exclude={"text", "due", "condition", "steps"}, exclude_none=True)
    for name, needs in (("due", "prospective"), ("condition", "prospective"), ("steps", "procedural")):
        if getattr(body, name) is not None and layer != needs:
            raise InputError(f'"{name}" is only for the {needs} layer')
    if layer in ("prospective", "procedural") and fields.pop("metadata"):
        raise InputError(f'the {layer} layer takes no "metadata"')
    if body.due or body.condition:
        if others := sorted(fields.keys() & RecordFields.model_fields.keys()):
            raise InputError(f'a reminder takes no "{others[0]}"')
        if not (keepers := call.host.collect("reminder_keepers")):
            raise ConfigError('the plugin "reminders" is not enabled; see the "enable" and "disable" settings')
        create = keepers[-1].item.create
        reminder = await create(call.scope, body.text, due=body.due, condition=body.condition, **fields)
        return await call.memory.get(call.scope, reminder.id)
    if layer == "procedural":
        draft = {vocabulary.SKILL_STATUS: "draft", vocabulary.SKILL_STEPS: body.steps or []}
        fields |= {"searchable": False, "metadata": draft}
    return await call.memory.remember(call.scope, body.text, layer=layer, **fields)


@router.get("/memories/{id}")
async def get_memory(call: Admitted, id: str) -> Record:
    return await call.memory.get(call.scope, id)


@router.patch("/memories/{id}")
async def edit_memory(call: Admitted, id: str, body: Edit) -> Record:
    """Change the fields that are given."""
    fields = body.model_dump(exclude_unset=True)
    if "metadata" in fields and (kind := (await call.memory.get(call.scope, id)).kind) not in get_args(PlainKind):
        raise InputError(f"the metadata of a {kind} cannot be edited")
    return await call.memory.update(call.scope, id, **fields)


@router.delete("/memories/{id}", status_code=204)
async def forget_memory(call: Admitted, id: str) -> None:
    """Forget it for good."""
    await call.memory.forget(call.scope, id)


@router.post("/memories/forget/preview")
async def preview_forgetting(call: Admitted, body: Topic) -> Forgotten:
    """What is stored about a topic. Nothing is removed."""
    return await call.memory.forget_about(call.scope, body.topic, dry_run=True)


@router.post("/memories/forget/confirm")
async def confirm_forgetting(call: Admitted, body: Confirmation) -> Forgotten:
    """Forget these records of a preview for good, with what goes with them."""
    return await call.memory.forget_about(call.scope, body.topic, ids=body.ids)


@router.get("/memories/{id}/history")
async def memory_history(call: Admitted, id: str, window: Paged) -> Page[Record]:
    """Every value that its key has had, or with no key the wordings that edits have replaced; oldest first."""
    record = await call.memory.get(call.scope, id)
    if record.key:
        return window.of(await call.memory.history(call.scope, record.key, subject=record.subject or ""))
    edited = vocabulary.EARLIER_VALUE_OF.of(record) or id
    every = Query(history=True, hidden=True, order="at")
    earlier = every.replace(layers=(record.layer,), metadata={vocabulary.EARLIER_VALUE_OF: edited})
    was_edited = edited != id or vocabulary.EDITED_AT in record.metadata
    copies = await call.memory.find(call.scope, earlier) if was_edited else []
    return window.of(copies + await call.memory.find(call.scope, every.replace(ids=(edited,))))


async def page_of(call: Call, query: Query, window: Window, inherited: bool) -> Page[Record]:
    page = query.replace(offset=window.offset, limit=window.limit)
    # Shadowed and filtered records leave a page short, so the store itself is asked whether more follow.
    scopes = call.scope.lineage if inherited else [call.scope]
    beyond = page.replace(offset=window.offset + window.limit, limit=1, now=call.host.now())
    items = await call.memory.find(call.scope, page, inherited=inherited)
    return Page(items=items, next=str(beyond.offset) if await call.host.store.find(scopes, beyond) else None)


def _listed(records: list[Record]) -> list[Record]:
    """Without the empty sections of active memories, which hold only their names."""
    return [record for record in records if record.searchable or record.kind != "note_section"]


def _where(layer: Layer | None, kind: str | None, label: str | None, as_of: str | None) -> Query:
    layers, kinds = (layer,) if layer else None, (kind,) if kind else None
    return Query(layers=layers, kinds=kinds, label=label or None, as_of=as_time(as_of) if as_of else None)
