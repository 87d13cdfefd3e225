"""export."""

import json
import os
import shutil
import sys
import tempfile
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Annotated, Literal, TextIO

import typer

from dormio import InputError, Memory, Scope
from dormio.cli import LOCAL_SCOPE, ScopeOption, StoreOption
from dormio_commands.showing import warn_if_empty
from dormio_graph_export import write_graphml, write_neo4j


async def export(
    output: Annotated[Path | None, typer.Option("--output", "-o", help="Write here, not to standard output.")] = None,
    format: Annotated[
        Literal["jsonl", "graphml", "neo4j"], typer.Option(help="neo4j writes two CSV files, in the --output folder.")
    ] = "jsonl",
    scope: ScopeOption = LOCAL_SCOPE,
    store: StoreOption = None,
    as_json: Annotated[bool, typer.Option("--json", hidden=True)] = False,
) -> None:
    """Write a scope and all below it as JSON Lines, which import reads back, or as a graph."""
    root = Scope(scope)
    if format == "neo4j" and not output:
        raise InputError("--format neo4j writes two files; name their folder with --output")
    if output and _is_database(output):
        raise InputError(f"{output} is a database, which the export would overwrite; --store names the one to read")
    async with Memory.open(store) as memory:
        if format == "neo4j" and output:
            output.mkdir(parents=True, exist_ok=True)
            with _staged(output) as staging:
                await write_neo4j(memory, root, staging)
        else:
            with _opened(output) as stream:
                await (write_graphml if format == "graphml" else _write_lines)(memory, root, stream)
        await warn_if_empty(memory, root)


async def _write_lines(memory: Memory, scope: Scope, stream: TextIO) -> None:
    async for line in memory.export(scope):
        print(json.dumps(line), file=stream)


@contextmanager
def _opened(output: Path | None) -> Iterator[TextIO]:
    if output is None or str(output) == "-":
        yield sys.stdout
    elif output.exists() and not output.is_file():  # a pipe or a device can be written to, and not replaced
        with output.open("w", encoding="utf-8") as stream:
            yield stream
    else:
        target = output.resolve()
        with _staged(target.parent) as staging, (staging / target.name).open("w", encoding="utf-8") as stream:
            yield stream


def _is_database(path: Path) -> bool:
    if not path.is_file():
        return False
    with path.open("rb") as file:
        return file.read(16) == b"SQLite format 3\0"


@contextmanager
def _staged(folder: Path) -> Iterator[Path]:
    """A place for new files, which take the place of the folder's own only once all are written."""
    try:
        staging = tempfile.TemporaryDirectory(prefix=".dormio-export-", dir=folder)
    except OSError as error:
        raise InputError(f"cannot write in {folder}: {error.strerror}") from None
    with staging as name:
        yield Path(name)
        files = list(Path(name).iterdir())
        for file in files:
            with file.open("ab") as written:
                os.fsync(written.fileno())
            if (folder / file.name).exists():
                shutil.copymode(folder / file.name, file)
        for file in files:
            file.replace(folder / file.name)
