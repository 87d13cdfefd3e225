import json
from pathlib import Path

import pytest

from dormio import Query
from dormio_importers import import_file

ANA = "user:ana"
FILES = {
    "chat.jsonl": json.dumps({"messages": [{"role": "user", "content": "I am allergic to sesame."}]}),
    "mem0.json": json.dumps({"results": [{"id": "m1", "memory": "Is allergic to sesame"}]}),
    "notes.md": "Ana is allergic to sesame.",
    "export.jsonl": None,
}


@pytest.mark.parametrize("name", FILES)
async def test_the_same_file_brings_back_what_was_forgotten_only_when_asked_to(memory, name):
    if (content := FILES[name]) is None:
        await memory.remember(ANA, "Is allergic to sesame")
        content = "\n".join([json.dumps(row) async for row in memory.export(ANA)])
    Path(name).write_text(content)
    await import_file(memory, ANA, name)
    while records := await memory.find(ANA, Query(hidden=True)):
        await memory.forget(ANA, records[0].id)
    report = await import_file(memory, ANA, name)
    assert (await memory.find(ANA), [reason[:16] for reason in report.reasons]) == ([], ["forgotten before"])
    assert (await import_file(memory, ANA, name, options={"with_forgotten": True})).added == 1
