import json

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from dormio import Agent
from dormio.testing import ScriptedModel
from dormio_inline.hider import Hider

OPS = json.dumps({"ops": [{"action": "upsert_node", "id": "hobby", "properties": {"text": "Keeps bees"}}]})
FORMS = [
    f"<MEMORY_EXTRACT>{OPS}</MEMORY_EXTRACT>",
    f"<GRAPH_OPERATIONS>\n{OPS}\n</GRAPH_OPERATIONS>\n",
    f"<memory_extract>{OPS}",
    f"<MEMORY_EXTRACT>\n```json\n{OPS}\n```\n</MEMORY_EXTRACT>",
    f"```xml\n<MEMORY_EXTRACT>{OPS}</MEMORY_EXTRACT>\n```",
    f"GRAPH_OPERATIONS {OPS}",
    f"**GRAPH_OPERATIONS:**\n```json\n{OPS}\n```",
    f"```json\n{json.dumps(json.loads(OPS), indent=2)}\n```",
    f"{OPS}</MEMORY_EXTRACT>",
    OPS,
]


async def turn(said, question="The bees I keep are thriving.", chunk_size=3):
    async with Agent(ScriptedModel(said, chunk_size=chunk_size), embedder="off") as agent:
        streamed = "".join([piece async for piece in agent.stream_text(question, scope="user:ana")])
        records = await agent.memory.find("user:ana")
    assert [record.text for record in records if record.source == "assistant" and record.kind == "message"] == [
        streamed
    ]
    return streamed, [record.text for record in records if record.kind == "fact"]


@pytest.mark.parametrize("block", FORMS)
async def test_every_form_of_the_block_is_hidden_and_filed(block):
    assert await turn(f"Lovely.\n\n{block}") == ("Lovely.", ["Keeps bees"])


@pytest.mark.parametrize(
    ("said", "shown"),
    [
        ("Noted.</MEMORY_EXTRACT>", "Noted."),
        ("Noted.\n<MEMORY_EXT", "Noted."),
        ("Noted.\nGRAPH_OPERATIONS", "Noted."),
        ('Noted.\n{"ops": []}', "Noted."),
        ('Noted.\n{"ops": [{"act', "Noted."),
        ("Noted.\n<MEMORY_EXTRACT>nothing to say</MEMORY_EXTRACT>\nBye.", "Noted.\n\nBye."),
        ('Noted. <MEMORY_EXTRACT>{"x": "</MEMORY_EXTRACT> more"}</MEMORY_EXTRACT>', "Noted."),
        ("[semantic] You keep bees [episodic:0.9] and hens.", "You keep bees and hens."),
        ("<memory>\nfact hobby (from user): Keeps bees\n</memory>", "Keeps bees"),
        ('```py\nx = 1\n```\n<MEMORY_EXTRACT>{"ops": []}</MEMORY_EXTRACT>', "```py\nx = 1\n```"),
    ],
)
async def test_stray_tags_cut_blocks_and_echoed_markers_are_hidden(said, shown):
    assert await turn(said) == (shown, [])


@pytest.mark.parametrize(
    "answer",
    [
        '{"ops": [{"insert": "Hello"}]}',
        'Here:\n```json\n{"ops": [{"op": "add", "path": "/a"}]}\n```\n',
        f"```python\npayload = {OPS}\n```",
        f"One system writes {OPS} at the end.",
        "```xml\n<memory>1024</memory>\n[semantic]\n```",
        "Use table[working], `[semantic]` or [episodic](https://example.com). I am [working on it].",
        "The `<MEMORY_EXTRACT>` tag and graph_operations are names. In fact 1 < 2 ",
    ],
)
async def test_an_answer_that_only_resembles_a_block_is_shown_whole(answer):
    assert await turn(answer) == (answer, [])


async def test_operations_that_the_user_asked_to_see_are_an_answer():
    assert await turn(f"```json\n{OPS}\n```", "Show me an upsert_node example") == (f"```json\n{OPS}\n```", [])


def test_ordinary_text_is_not_held_back():
    hider = Hider("")
    assert [hider.feed(piece) for piece in ("Hello", " there, [note] <b>", " {x}")] == [
        "Hello",
        " there, [note] <b>",
        " {x}",
    ]


FRAGMENTS = [
    *FORMS,
    *'`<>[]{}()#*\n :"',
    *("```", "```json\n", "<MEMORY_EXTRACT>", "</MEMORY_EXTRACT>", "<MEM", "GRAPH_OPERATIONS", '{"ops"', ": []}"),
    *("[semantic]", "[working", "<memory>", "</memory>", "fact ", "(from user):", "word", "é花", "## "),
]


@settings(max_examples=1500)
@given(st.lists(st.sampled_from(FRAGMENTS), max_size=8).map("".join), st.lists(st.integers(1, 12), min_size=1))
def test_chunking_never_changes_the_visible_text_or_the_blocks(text, sizes):
    whole, chunked = Hider(""), Hider("")
    pieces, position = [], 0
    while position < len(text):
        size = sizes[len(pieces) % len(sizes)]
        pieces.append(chunked.feed(text[position : position + size]))
        position += size
    assert "".join(pieces) + chunked.feed("", final=True) == whole.feed(text, final=True)
    assert chunked.blocks == whole.blocks
