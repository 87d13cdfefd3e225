"""Which importer reads a file, or each file of a folder."""

from __future__ import annotations

from collections import Counter
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Any

from dormio import InputError, Memory
from dormio_importers.items import JSON_SUFFIXES
from dormio_importers.reading import FileImporter, JsonImporter, in_thread
from dormio_importers.sniffing import Sniffer
from dormio_importers.sources import ForeignZipError


@dataclass
class Plan:
    importers: list[Any]
    """Those that may be chosen. The last to detect a file reads it."""
    sniffer: Sniffer
    files: list[tuple[Path, Any]] = field(default_factory=list)
    faults: list[str] = field(default_factory=list)
    unknown: Counter[str] = field(default_factory=Counter)
    """How many files of each suffix no importer knew."""

    async def choose(self, path: Path) -> bool:
        for importer in reversed(self.importers):
            if await importer.detects(path):
                self.files.append((path, importer))
                return True
        return False

    async def walk(self, path: Path, root: Path) -> None:
        try:
            if await self.choose(path):
                return
            if path.is_dir():
                for entry in await in_thread(_entries, path, root):
                    await self.walk(entry, root)
                return
            if path.suffix.lower() in (*JSON_SUFFIXES, ".zip"):
                damage = (await in_thread(self.sniffer.sniff, path)).damage
                if damage and not isinstance(damage, ForeignZipError):
                    raise damage
            self.unknown[path.suffix.lower() or "no suffix"] += 1
        except InputError as error:
            self.faults.append(str(error))
        except OSError as error:
            self.faults.append(f"{path.name}: {error.strerror}")


async def plan_for(memory: Memory, path: Path, format: str | None, encoding: str | None) -> Plan:
    importers = memory.registry["importers"]
    sniffer = Sniffer([each.reader for each in importers if isinstance(each, JsonImporter)], encoding)
    enabled = {importer.name: _for_one_import(importer, encoding, sniffer) for importer in importers}
    if format is not None and format not in enabled:
        raise InputError(f'unknown format "{format}"; these are enabled: {", ".join(enabled)}')
    plan = Plan([enabled[format]] if format else list(enabled.values()), sniffer)
    if path.is_dir():
        await plan.walk(path, path.resolve())
    elif format:
        plan.files.append((path, enabled[format]))
    elif not (await plan.choose(path) or path.stat().st_size):
        raise InputError(f"{path.name} is empty")
    if plan.files:
        return plan
    if plan.faults:
        raise InputError(plan.faults[0])
    sniffed = await in_thread(sniffer.sniff, path)
    if sniffed.damage:
        raise sniffed.damage
    if sniffed.is_empty_json:
        return plan  # the export of an account with nothing in it
    what = "holds no file in" if path.is_dir() else "is in none of"
    raise InputError(f"{path.name or path} {what} the formats that can be imported: {format or ', '.join(enabled)}")


def _for_one_import(importer: Any, encoding: str | None, sniffer: Sniffer) -> Any:
    if isinstance(importer, JsonImporter):
        return replace(importer, encoding=encoding, sniffer=sniffer)
    return replace(importer, encoding=encoding) if isinstance(importer, FileImporter) else importer


def _entries(folder: Path, root: Path) -> list[Path]:
    """What a folder holds, less what is hidden, links to folders, and links that lead outside the import."""
    hidden = (".", "~$", "__MACOSX")  # Word keeps a "~$" file beside each open document
    shown = (entry for entry in folder.iterdir() if not entry.name.startswith(hidden) and entry.name != "node_modules")
    real = (entry for entry in shown if entry.is_file() or (entry.is_dir() and not entry.is_symlink()))
    return sorted(entry for entry in real if entry.resolve().is_relative_to(root))
