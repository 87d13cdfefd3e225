"""import."""

import hashlib
import re
import shutil
import sys
import tempfile
import zipfile
from collections.abc import Callable, Iterator
from contextlib import contextmanager, nullcontext, suppress
from pathlib import Path
from typing import Annotated

import typer

from dormio import InputError, Memory, Scope
from dormio.cli import LOCAL_SCOPE, JsonOption, StoreOption, print_json
from dormio.text import text_stream
from dormio_commands.backfilling import ModelReading
from dormio_commands.showing import counted, listed, say
from dormio_importers import ImportReport, exported_scope, import_file


async def import_(
    file: Annotated[Path, typer.Argument(help="A file, a zip or a folder; - reads standard input.", readable=False)],
    format: Annotated[str | None, typer.Option(help="The importer to use, instead of detecting one.")] = None,
    dry_run: Annotated[bool, typer.Option("--dry-run", help="Report what would happen, and store nothing.")] = False,
    with_model: Annotated[
        bool, typer.Option("--with-model", help="Have the chat model read the messages too. It states the cost first.")
    ] = False,
    yes: Annotated[bool, typer.Option("--yes", help="With --with-model: do not ask before reading.")] = False,
    user: Annotated[str | None, typer.Option(help="Mem0: import only this user's memories.")] = None,
    merge_users: Annotated[bool, typer.Option("--merge-users", help="Mem0: put all users in one scope.")] = False,
    name: Annotated[str | None, typer.Option(help="A document: the name to cite it by and replace it by.")] = None,
    encoding: Annotated[
        str | None, typer.Option(help="The text's encoding if it is not Unicode, such as cp1251 or shift_jis.")
    ] = None,
    day_first: Annotated[
        bool | None, typer.Option("--day-first/--month-first", help="WhatsApp: how to read a date like 01/02/2024.")
    ] = None,
    with_forgotten: Annotated[
        bool, typer.Option("--with-forgotten", help="Also import what was forgotten since an earlier import.")
    ] = False,
    scope: Annotated[
        str | None, typer.Option(help=f"Whose memory. By default {LOCAL_SCOPE}, or for Dormio's export, its own.")
    ] = None,
    store: StoreOption = None,
    as_json: JsonOption = False,
) -> None:
    """Import chats (ChatGPT, Claude, coding agents, messengers), memories (Mem0, MCP, Dormio) or documents."""
    options = {"user": user, "merge_users": merge_users, "name": name, "encoding": encoding, "day_first": day_first}
    options["with_forgotten"] = with_forgotten
    with _on_disk(file) as path:
        target = Scope(scope if scope is not None else exported_scope(path) or LOCAL_SCOPE)
        async with Memory.open(store) as memory:
            if reading := ModelReading(memory) if with_model else None:
                await reading.check(target)
            with _progress_bar() as progress:
                report = await import_file(
                    memory,
                    target,
                    path,
                    format=format,
                    dry_run=dry_run,
                    options=options,
                    progress=progress,
                    on_messages=reading.note if reading else None,
                )
            report.facts += await reading.run(dry_run=dry_run, ask=not yes) if reading else 0
    if as_json:
        print_json(report)
    else:
        _summarise(report)
    if report.failed:
        raise InputError(f"{counted(len(report.failed), 'file')} could not be read whole, first {report.failed[0]}")


@contextmanager
def _on_disk(file: Path) -> Iterator[Path]:
    """Importers read a file more than once, so what comes from a pipe is kept in a temporary one."""
    if str(file) != "-" and not (file.is_fifo() or file.is_char_device()):
        yield file
        return
    with tempfile.TemporaryDirectory() as folder:
        path = Path(folder, "stdin")
        with nullcontext(sys.stdin.buffer) if str(file) == "-" else file.open("rb") as pipe, path.open("wb") as copy:
            shutil.copyfileobj(pipe, copy)
        yield path.rename(path.with_name(_name_for(path)))


def _name_for(piped: Path) -> str:
    with piped.open("rb") as binary:
        digest = hashlib.file_digest(binary, "sha256").hexdigest()[:8]
    with text_stream(piped.open("rb")) as stream:
        head = stream.read(4096).lstrip().lower()
    if not head:
        raise InputError("standard input is empty")
    if "word/document.xml" in _members(piped):
        return f"note-{digest}.docx"
    if re.match(r"\{|\[\s*(?:\{|\]\s*\Z)|pk\x03\x04", head):
        return "stdin"
    # Named for its content, so that one piped note does not replace another.
    suffix = "pdf" if head.startswith("%pdf-") else "html" if head.startswith(("<!doctype", "<html")) else "md"
    return f"note-{digest}.{suffix}"


def _members(archive: Path) -> list[str]:
    with suppress(zipfile.BadZipFile), zipfile.ZipFile(archive) as opened:
        return opened.namelist()
    return []  # the importer names the damage


@contextmanager
def _progress_bar() -> Iterator[Callable[[ImportReport], None] | None]:
    if not sys.stderr.isatty():
        yield None
        return
    from rich.console import Console
    from rich.progress import Progress

    with Progress(console=Console(stderr=True), transient=True) as bar:
        task = bar.add_task("Importing", total=1)
        yield lambda report: bar.update(task, completed=report.progress, description=f"{report.added:,} added")


def _summarise(report: ImportReport) -> None:
    extras = ((report.facts, "fact"), (report.edges, "edge"))
    added = ", ".join([counted(report.added, "record"), *(counted(*extra) for extra in extras if extra[0])])
    say(f"{'Would add' if report.dry_run else 'Added'} {added}" + (f" ({report.format})." if report.format else "."))
    if report.scopes:
        say(f"{'Scopes' if len(report.scopes) > 1 else 'Scope'}: {listed(report.scopes)}")
    if report.replaced:
        say(f"{'Would replace' if report.dry_run else 'Replaced'} the earlier {listed(report.replaced)}.")
    if report.removed:
        say(f"{'Would remove' if report.dry_run else 'Removed'} {counted(report.removed, 'outdated passage')}.")
    for reason, count in report.reasons.items():
        say(f"Skipped {count:,}: {reason}")
    for warning in report.warnings:
        say(warning)
