"""Filling templates, and writing files without touching any that exist.

A template is `templates/FOLDER/PATH.tmpl`. In PATH, `dot-` stands for a leading dot, which packaging tools would skip,
and `package` for the package's name. In its text, `{{name}}` is a value, and the lines between `%if choice` (or
`%if not choice`) and `%end` depend on that choice.
"""

import os
import re
from collections.abc import Collection, Iterable, Mapping
from pathlib import Path

from dormio import InputError

_TEMPLATES = Path(__file__).with_name("templates")


def render(folders: Iterable[str], values: Mapping[str, str], chosen: Collection[str]) -> dict[str, str]:
    """The text of each file, by its path in the project."""
    files = {}
    for folder in folders:
        for template in (_TEMPLATES / folder).rglob("*.tmpl"):
            path = template.relative_to(_TEMPLATES / folder).with_suffix("").as_posix()
            path = path.replace("dot-", ".").replace("package", values["package"])
            text = _select(template.read_text("utf-8"), chosen)
            files[path] = re.sub(r"\{\{(\w+)\}\}", lambda found: values[found[1]], text)
    return files


def _select(template: str, chosen: Collection[str]) -> str:
    kept: list[str] = []
    conditions: list[bool] = []
    for line in template.splitlines(keepends=True):
        if found := re.fullmatch(r"%if (not )?(\S+)\s*", line):
            conditions.append((found[2] in chosen) != bool(found[1]))
        elif line.strip() == "%end":
            conditions.pop()
        elif all(conditions):
            kept.append(line)
    return "".join(kept)


def write(folder: Path, files: Mapping[str, str]) -> None:
    """Write all of the files or none."""
    if taken := sorted(name for name in files if os.path.lexists(folder / name)):
        raise InputError(f"{folder} already has {', '.join(taken)}; nothing was written, so choose another name")
    written: list[Path] = []
    try:
        for name, text in files.items():
            (path := folder / name).parent.mkdir(parents=True, exist_ok=True)
            descriptor = os.open(path, os.O_WRONLY | os.O_CREAT | os.O_EXCL, 0o600 if name == ".env" else 0o666)
            written.append(path)
            with open(descriptor, "wb") as file:
                file.write(text.encode())
    except OSError as error:
        for path in written:
            path.unlink()
        raise InputError(f"{error.filename or folder}: {error.strerror}; nothing was written") from None
