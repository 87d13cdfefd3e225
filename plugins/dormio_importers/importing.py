"""Commit what the importers read, and report on it."""

from __future__ import annotations

import io
from collections.abc import Callable, Mapping
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

from dormio import InputError, Memory, Portion, Record, Scope, vocabulary
from dormio_importers.choosing import plan_for
from dormio_importers.memories import mem0_users
from dormio_importers.reading import in_thread
from dormio_importers.sources import is_windows_1252

_NOT_UNICODE = (
    "{} is not UTF-8, and was read as Windows-1252. If its letters look wrong, forget what it added and import it with"
    " --with-forgotten and --encoding, such as cp1251 or shift_jis."
)
_FORGOTTEN = "forgotten before; --with-forgotten brings it back"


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
    replaced: list[str] = field(default_factory=list)
    """The documents whose earlier passages were removed."""
    failed: list[str] = field(default_factory=list)
    """What was wrong with each file of a folder that could not be read whole."""
    warnings: list[str] = field(default_factory=list)


async def import_file(
    memory: Memory,
    scope: Scope | str,
    path: Path | str,
    *,
    format: str | None = None,
    dry_run: bool = False,
    options: Mapping[str, Any] | None = None,
    progress: Callable[[ImportReport], None] | None = None,
    on_messages: Callable[[Scope, list[Record]], None] | None = None,
) -> ImportReport:
    """Import a file, a zip or a folder into this scope and those below it. Running it again adds nothing.

    `format` names an importer, instead of detecting one; `options` go to it. `progress` is called after each commit,
    and `on_messages` with the file's messages as they are stored, new or not.
    """
    scope, path, report = Scope(scope), Path(path), ImportReport(dry_run=dry_run)
    if not path.exists():
        raise InputError(f"{path}: there is no such file or folder")
    options = dict(options or {})
    encoding = _checked(options.get("encoding"))
    reason = "import_with_forgotten" if options.get("with_forgotten") else "import"
    plan = await plan_for(memory, path, format, encoding)
    formats = {importer.name for _, importer in plan.files}
    if (options.get("user") or options.get("merge_users")) and "mem0" not in formats:
        raise InputError(f"{path.name} is not a Mem0 file, so it has no users to pick or merge; set the scope instead")
    if path.is_dir():
        if options.get("name"):
            raise InputError("a name is for one document; those in a folder are named by their paths in it")
        options["folder"] = path
    if len(mem0 := [file for file, importer in plan.files if importer.name == "mem0"]) > 1:
        options["users"] = await in_thread(mem0_users, mem0, encoding)  # a file for each must not merge them
    report.format = "mixed" if len(formats) > 1 else next(iter(formats), None)
    _skip(report, {f"in no known format ({suffix})": count for suffix, count in plan.unknown.items()})
    report.failed += plan.faults
    async with memory.fence(scope):
        for index, (file, importer) in enumerate(plan.files):
            name = options.get("name") or file.relative_to(path if path != file else path.parent).as_posix()
            try:
                async for portion in importer.read(file, scope, options):
                    messages = await _commit(memory, scope, name, portion, report, reason)
                    if messages and on_messages:
                        on_messages(_target(scope, portion), messages)
                    report.progress = (index + (portion.progress or 0)) / len(plan.files)
                    if progress:
                        progress(report)
            except InputError as error:
                if file == path:
                    raise
                report.failed.append(str(error))  # one bad file in a folder costs no other
            if not encoding and await in_thread(is_windows_1252, file):
                report.warnings.append(_NOT_UNICODE.format(name))
    _skip(report, dict.fromkeys(report.failed, 1))
    report.progress = 1.0
    return report


def _checked(encoding: str | None) -> str | None:
    try:
        io.TextIOWrapper(io.BytesIO(), "utf-8" if encoding is None else encoding)
    except (LookupError, ValueError):
        raise InputError(f'unknown encoding "{encoding}"; give one such as cp1251, shift_jis or gb18030') from None
    return encoding


async def _commit(
    memory: Memory, scope: Scope, name: str, portion: Portion, report: ImportReport, reason: str
) -> list[Record]:
    try:
        return await _store(memory, scope, portion, report, reason)
    except InputError as error:
        raise InputError(f"{name}: {error}") from None


async def _store(memory: Memory, scope: Scope, portion: Portion, report: ImportReport, reason: str) -> list[Record]:
    """Returns the portion's messages as they are stored."""
    target, messages = _target(scope, portion), list[Record]()
    if portion.messages:
        result = await memory.add_messages(target, portion.messages, dry_run=report.dry_run, reason=reason)
        messages = [record for record in (*result.added, *result.known) if record.kind == "message"]
        report.added += sum(record.kind == "message" for record in result.added)
        # A statement only quotes a part of its message, which is counted already.
        report.facts += sum(record.kind not in ("message", vocabulary.STATEMENT) for record in result.added)
        _skip(report, {"already stored": sum(record.kind == "message" for record in result.known)})
        _skip(report, {_FORGOTTEN: result.refused.count("it was forgotten")})
    if portion.changes:
        result = await memory.commit(target, portion.changes.replace(reason=reason), dry_run=report.dry_run)
        report.added += len(result.added)
        report.edges += len(result.linked)
        report.removed += len(result.deleted)
        names = {vocabulary.DOCUMENT.of(old) for old in portion.changes.delete if isinstance(old, Record)}
        report.replaced += sorted(filter(None, names)) if result.deleted else []
        unstored = len(portion.changes.add) + len(portion.changes.restore) - len(result.added) - len(result.known)
        _skip(report, {_FORGOTTEN: (forgotten := result.refused.count("it was forgotten"))})
        unstored -= forgotten
        _skip(report, {"already stored": len(result.known), "its layer is off, or a filter dropped it": unstored})
    if (portion.messages or portion.changes) and target not in report.scopes:
        report.scopes.append(str(target))
    _skip(report, portion.skipped)
    return messages


def _target(scope: Scope, portion: Portion) -> Scope:
    return Scope(f"{scope}/{portion.below}") if portion.below else scope


def _skip(report: ImportReport, reasons: Mapping[str, int]) -> None:
    for reason, count in reasons.items():
        if count > 0:
            report.skipped += count
            report.reasons[reason] = report.reasons.get(reason, 0) + count
