"""`dormio active`."""

import io
import json
import sys
from pathlib import Path
from typing import Annotated, Any

import typer

from dormio import InputError, Memory
from dormio.cli import LOCAL_SCOPE, JsonOption, ScopeOption, StoreOption, plain, print_json
from dormio.text import text_stream
from dormio_active_memory.api import ActiveMemories
from dormio_active_memory.values import ActiveMemory

Id = Annotated[str, typer.Argument(help="The active memory's id.")]


def group() -> typer.Typer:
    app = typer.Typer(no_args_is_help=True, help="Structured notes on work in progress.")
    app.command("list")(list_)
    for command in (templates, create, show, update, consolidate, delete, search):
        app.command()(command)
    return app


def templates(scope: ScopeOption = LOCAL_SCOPE, as_json: JsonOption = False) -> None:
    """List the templates."""
    found = ActiveMemories(Memory.open()).templates(scope).values()
    lines = (f"{each.name:<12} {each.description} ({', '.join(s.name for s in each.sections)})" for each in found)
    print_json(list(found)) if as_json else print(plain("\n".join(lines)))


async def create(
    title: str,
    template: Annotated[str | None, typer.Option(help="A template's name, or a YAML file.")] = None,
    section: Annotated[list[str] | None, typer.Option(metavar="NAME=TEXT", help="Initial content; repeatable.")] = None,
    metadata: Annotated[list[str] | None, typer.Option(metavar="NAME=TEXT", help="Repeatable.")] = None,
    scope: ScopeOption = LOCAL_SCOPE,
    store: StoreOption = None,
    as_json: JsonOption = False,
) -> None:
    """Start an active memory."""
    source = Path(template) if template and template.lower().endswith((".yaml", ".yml")) else template
    content, details = _pairs(section, "--section"), _pairs(metadata, "--metadata")
    async with Memory.open(store) as memory:
        _print(await ActiveMemories(memory).create(scope, title, source, content=content, metadata=details), as_json)


async def list_(scope: ScopeOption = LOCAL_SCOPE, store: StoreOption = None, as_json: JsonOption = False) -> None:
    """List active memories, the latest updated first."""
    async with Memory.open(store) as memory:
        notes = await ActiveMemories(memory).list(scope)
    lines = (f"{note.id}  {note.updated_at:%Y-%m-%d %H:%M}  {note.title}" for note in notes)
    print_json(notes) if as_json else print(plain("\n".join(lines)) or "No active memories.")


async def show(
    id: Id, scope: ScopeOption = LOCAL_SCOPE, store: StoreOption = None, as_json: JsonOption = False
) -> None:
    """Print an active memory."""
    async with Memory.open(store) as memory:
        _print(await ActiveMemories(memory).get(scope, id), as_json)


async def update(
    id: Id,
    section: Annotated[str | None, typer.Argument(help="The section to change.")] = None,
    content: Annotated[str | None, typer.Argument(help="The new text.")] = None,
    insert: Annotated[bool, typer.Option("--insert", help="Add the text instead of replacing.")] = False,
    old: Annotated[str | None, typer.Option(help="The text to replace, or to insert after.")] = None,
    batch: Annotated[Path | None, typer.Option(help="A JSON list of updates, or - for standard input.")] = None,
    title: Annotated[str | None, typer.Option(help="A new title.")] = None,
    scope: ScopeOption = LOCAL_SCOPE,
    store: StoreOption = None,
    as_json: JsonOption = False,
) -> None:
    """Change one section, or several at once."""
    updates = _batch(batch) if batch else []
    if section is not None and content is not None:
        action = "insert" if insert else "replace"
        updates.append({"section": section, "content": content, "action": action, "old_content": old})
    elif section is not None or not (batch or title):
        raise InputError("give a section and its text, --batch or --title")
    async with Memory.open(store) as memory:
        _print(await ActiveMemories(memory).update(scope, id, updates, title=title), as_json)


async def consolidate(
    id: Id, scope: ScopeOption = LOCAL_SCOPE, store: StoreOption = None, as_json: JsonOption = False
) -> None:
    """Copy what is new in every section to short-term memory now."""
    async with Memory.open(store) as memory:
        _print(await ActiveMemories(memory).consolidate(scope, id), as_json)


async def delete(
    id: Id,
    forget: Annotated[bool, typer.Option("--forget", help="Also remove all that was consolidated from it.")] = False,
    scope: ScopeOption = LOCAL_SCOPE,
    store: StoreOption = None,
    as_json: JsonOption = False,
) -> None:
    """Delete an active memory."""
    async with Memory.open(store) as memory:
        await ActiveMemories(memory).delete(scope, id, forget=forget)
    print_json({"deleted": id}) if as_json else print("Forgotten." if forget else "Deleted.")


async def search(
    query: str,
    limit: int = 10,
    synthesise: Annotated[bool, typer.Option("--synthesise", help="Have the chat model write an answer.")] = False,
    scope: ScopeOption = LOCAL_SCOPE,
    store: StoreOption = None,
    as_json: JsonOption = False,
) -> None:
    """Search active, short-term and long-term memory."""
    async with Memory.open(store) as memory:
        found = await ActiveMemories(memory).search(scope, query, limit=limit, synthesise=synthesise)
    lines = [found.synthesis, ""] if found.synthesis else []
    lines += [f"{passage.id}  {passage.tier:<10}  {' '.join(passage.text.split())}" for passage in found.passages]
    lines += [f"Entities: {', '.join(entity.name for entity in found.entities)}"] if found.entities else []
    lines += [f"{each.source} {each.relation} {each.target}" for each in found.relationships]
    print_json(found) if as_json else print(plain("\n".join(lines)) or "Nothing found.")


def _pairs(given: list[str] | None, option: str) -> dict[str, str]:
    if any("=" not in pair for pair in given or ()):
        raise InputError(f"{option} is written NAME=TEXT")
    return dict(pair.split("=", 1) for pair in given or ())


def _batch(path: Path) -> list[Any]:
    data = sys.stdin.buffer.read() if str(path) == "-" else path.read_bytes()
    try:
        updates = json.load(text_stream(io.BytesIO(data)))
    except (ValueError, RecursionError) as error:
        place = f" at line {error.lineno}" if isinstance(error, json.JSONDecodeError) else ""
        raise InputError(f"--batch is not valid JSON{place}") from None
    if not isinstance(updates, list):
        raise InputError('--batch is a JSON list such as [{"section": "goal", "content": "Ship it"}]')
    return updates


def _print(note: ActiveMemory, as_json: bool) -> None:
    parts = (f"## {name}\n{section.content or '(empty)'}" for name, section in note.sections.items())
    print_json(note) if as_json else print(plain("\n\n".join([f"# {note.title}\nid: {note.id}", *parts])))
