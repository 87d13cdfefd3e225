"""Importing an uploaded file."""

import asyncio
import tempfile
from pathlib import Path
from typing import Annotated

from fastapi import APIRouter, Request
from fastapi import Query as Parameter

from dormio import InputError
from dormio_importers import ImportReport, import_file
from dormio_server import Admitted, Refusal

router = APIRouter(tags=["memory"])


@router.post(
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
    replace: Annotated[bool, Parameter(description="If false, a different document of this name is a 409.")] = True,
    encoding: Annotated[str | None, Parameter(max_length=40, description="If the text is not Unicode.")] = None,
    day_first: Annotated[bool | None, Parameter(description="WhatsApp: how to read a date like 01/02/2024.")] = None,
) -> ImportReport:
    """Import the body: any file that `dormio import` reads."""
    if request.headers.get("content-type", "").startswith("multipart/"):
        raise Refusal(415, "unsupported_media_type", "send the file itself as the body, as curl --data-binary does")
    limit = int(call.host.settings_for(call.scope).max_import_mb * 1e6)
    options = {"name": name, "replace": replace, "encoding": encoding, "day_first": day_first}
    suffix = Path(name).suffix
    with tempfile.TemporaryDirectory() as folder:
        path = Path(folder, "upload" + (suffix if suffix[1:].isalnum() and len(suffix) < 12 else ""))
        with path.open("wb") as file:
            async for chunk in call.chunks(limit):
                await asyncio.to_thread(file.write, chunk)
        try:
            return await import_file(call.memory, call.scope, path, dry_run=dry_run, options=options)
        except InputError as error:
            raise InputError(str(error).replace(str(path), name).replace(path.name, name)) from None
