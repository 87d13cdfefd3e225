"""Images for a model, as OpenAI-style content parts. They are never stored."""

from __future__ import annotations

import base64
import binascii
import os
import re
from collections.abc import Sized
from pathlib import Path
from typing import Any
from urllib.parse import urlsplit

from dormio.errors import InputError
from dormio.text.binary import note_for

Image = bytes | str | os.PathLike[str]
"""Its bytes, a `Path`, or a URL. A string is never taken for a file's name, since it may come from a stranger."""

MAX_IMAGES = 100
MAX_IMAGE_BYTES = 20_000_000

_DATA_URL = re.compile(r"data:(image/[\w.+-]{1,40})(?:;[\w.=+-]{1,100}){0,4};base64,", re.IGNORECASE)
_SIGNATURES = {"png": rb"\x89PNG", "jpeg": rb"\xff\xd8\xff", "gif": rb"GIF8", "webp": rb"(?s)RIFF.{4}WEBP"}


def image_part(image: Image) -> dict[str, Any]:
    if isinstance(image, os.PathLike):
        image = _read(Path(image))
    if not isinstance(image, bytes | str):
        raise InputError(f"an image is bytes, a Path or a URL, not {type(image).__name__}")
    url = _data_url(_media_type(image), image) if isinstance(image, bytes) else _checked(image.strip())
    return {"type": "image_url", "image_url": {"url": url}}


def with_notes(text: str, images: Sized) -> str:
    """The message as memory keeps it."""
    return "\n".join([text] * bool(text) + [note_for("image")] * len(images))


def _read(path: Path) -> bytes:
    try:
        with path.open("rb") as file:
            return file.read(MAX_IMAGE_BYTES + 1)
    except OSError as error:
        raise InputError(f'the image "{path}" cannot be read: {error.strerror}') from None


def _checked(url: str) -> str:
    if head := _DATA_URL.match(url):
        try:
            return _data_url(head[1].lower(), base64.b64decode("".join(url[head.end() :].split()), validate=True))
        except (binascii.Error, ValueError):
            raise InputError("an image's data URL is not valid base64") from None
    try:
        place = urlsplit(url)
    except ValueError:
        place = urlsplit("")
    if place.scheme not in ("http", "https") or not place.netloc:
        raise InputError(
            "an image's URL must start with https://, http:// or data:image/…;base64,; a file needs a Path"
        )
    return url


def _media_type(data: bytes) -> str:
    if kind := next((kind for kind, signature in _SIGNATURES.items() if re.match(signature, data)), None):
        return f"image/{kind}"
    raise InputError("an image must be a PNG, JPEG, GIF or WebP")


def _data_url(media_type: str, data: bytes) -> str:
    if not 0 < len(data) <= MAX_IMAGE_BYTES:
        raise InputError(f"an image must have between 1 and {MAX_IMAGE_BYTES:,} bytes")
    return f"data:{media_type};base64,{base64.b64encode(data).decode()}"
