"""Choose a file's importer, and commit what it reads."""

from __future__ import annotations

import asyncio
from collections.abc import Callable, Mapping
from contextlib import closing
from dataclasses import dataclass, field
from itertools import islice
from pathlib import Path
from typing import Any

from dormio import InputError, Memory, Portion, Scope
from dormio_importers.items import items, may_hold_json
from dormio_importers.reading import ITEMS_TO_RECOGNISE


@dataclass
class ImportReport:
    """What an import did, or in a dry run would do."""

    format: str | None = None
    dry_run: bool = False
    added: int = 0
    """The file's messages, memories and passages that were new."""
    facts: int = 0
    """Facts that were learned from the new messages."""
    edges: int = 0
    removed: int = 0
    """Passages that a changed document no longer has."""
    skipped: int = 0
    reasons: dict[str, int] = field(default_factory=dict)
    """How many were skipped, by reason."""
    scopes: list[str] = field(default_factory=list)
    progress: float = 0.0
    """The share of the file read so far."""


async def import_file(
    memory: Memory,
    scope: Scope | str,
    path: Path | str,
    *,
    format: str | None = None,
    dry_run: bool = False,
    options: Mapping[str, Any] | None = None,
    progress: Callable[[ImportReport], None] | None = None,
) -> ImportReport:
    """Import a file, a zip or a folder into this scope and those below it. Running it again adds nothing.

    `format` names an importer, instead of detecting one; `options` go to it. `progress` is called after each commit.
    """
    scope, path, report = Scope(scope), Path(path), ImportReport(dry_run=dry_run)
    if not path.exists():
        raise InputError(f"{path}: there is no such file or folder")
    plan, options = await _plan(memory, path, format, report), options or {}
    if (options.get("user") or options.get("merge_users")) and all(importer.name != "mem0" for _, importer in plan):
        raise InputError(f"{path.name} is not a Mem0 file, so it has no users to pick or merge; set the scope instead")
    async with memory.fence(scope):
        for index, (file, importer) in enumerate(plan):
            report.format = importer.name if report.format in (None, importer.name) else "mixed"
            async for portion in importer.read(file, scope, options):
                try:
                    await _commit(memory, scope, portion, report)
                except InputError as error:
                    raise InputError(f"{file.name}: {error}") from None
                report.progress = (index + (portion.progress or 0)) / len(plan)
                if progress:
                    progress(report)
    report.progress = 1.0
    return report


async def _plan(memory: Memory, path: Path, format: str | None, report: ImportReport) -> list[tuple[Path, Any]]:
    """The importer of the path, or else of each file in a folder."""
    importers = {importer.name: importer for importer in memory.registry["importers"]}
    if format is not None and format not in importers:
        raise InputError(f'unknown format "{format}"; these are enabled: {", ".join(importers)}')

    async def detect(file: Path) -> Any:
        for importer in reversed(importers.values()):
            if await importer.detects(file):
                return importer
        return None

    if importer := importers[format] if format else await detect(path):
        return [(path, importer)]
    files = sorted(file for file in path.iterdir() if file.is_file() and file.name[0] != ".") if path.is_dir() else []
    plan = [(file, importer) for file in files if (importer := await detect(file))]
    if not plan and not await asyncio.to_thread(_is_empty_export, path):
        raise InputError(f"{path.name or path} is in none of the formats that can be imported: {', '.join(importers)}")
    _skip(report, {"a file in no known format": len(files) - len(plan)})
    return plan


def _is_empty_export(path: Path) -> bool:
    """Whether it is JSON with no items. If damage is why no importer knew it, this raises the error that says where."""
    if path.is_file() and not path.stat().st_size:
        raise InputError(f"{path.name} is empty")
    if not may_hold_json(path):
        return False
    with closing(items(path)) as found:
        return not sum(1 for _ in islice(found, ITEMS_TO_RECOGNISE))


async def _commit(memory: Memory, scope: Scope, portion: Portion, report: ImportReport) -> None:
    target = Scope(f"{scope}/{portion.below}") if portion.below else scope
    if portion.messages:
        result = await memory.add_messages(target, portion.messages, dry_run=report.dry_run)
        new = sum(record.kind == "message" for record in result.added)
        report.added += new
        report.facts += len(result.added) - new
        _skip(report, {"already stored": sum(record.kind == "message" for record in result.known)})
    if portion.changes:
        result = await memory.commit(target, portion.changes.replace(reason="import"), dry_run=report.dry_run)
        report.added += len(result.added)
        report.edges += len(result.linked)
        report.removed += len(result.deleted)
        unstored = len(portion.changes.add) + len(portion.changes.restore) - len(result.added) - len(result.known)
        _skip(report, {"already stored": len(result.known), "its layer is off, or a filter dropped it": unstored})
    if (portion.messages or portion.changes) and target not in report.scopes:
        report.scopes.append(str(target))
    _skip(report, portion.skipped)


def _skip(report: ImportReport, reasons: Mapping[str, int]) -> None:
    for reason, count in reasons.items():
        if count > 0:
            report.skipped += count
            report.reasons[reason] = report.reasons.get(reason, 0) + count
