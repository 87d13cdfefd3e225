from pathlib import Path

import pytest
from langchain_core.documents import Document
from langchain_core.embeddings import DeterministicFakeEmbedding
from langchain_core.runnables import RunnableLambda
from langchain_core.vectorstores import InMemoryVectorStore
from pypdf import PdfWriter
from pypdf.generic import DecodedStreamObject, DictionaryObject, NameObject

from dormio import InputError, Memory, Query
from dormio_importers import import_file
from dormio_knowledge import RetrieverSource

ORG, ANA = "org:acme", "org:acme/user:ana"
HANDBOOK = """---
owner: support
---
## Refunds

Refunds take 14 days.

```sh
# not a heading
```

### Abroad ###
Add a week.

Shipping
--------
We ship on Mondays.
"""


def saved(name, text):
    Path(name).parent.mkdir(parents=True, exist_ok=True)
    Path(name).write_text(text, encoding="utf-8")
    return name


def saved_pdf(name, *pages, outline=()):
    """Each page is a list of lines, each with the size of its type."""

    def names(**entries):
        return DictionaryObject({NameObject(f"/{key}"): value for key, value in entries.items()})

    writer = PdfWriter()
    font = names(Type=NameObject("/Font"), Subtype=NameObject("/Type1"), BaseFont=NameObject("/Helvetica"))
    for lines in pages:
        page, content = writer.add_blank_page(600, 800), DecodedStreamObject()
        drawn = (f"BT /F {size} Tf 50 {750 - 40 * row} Td ({text}) Tj ET" for row, (size, text) in enumerate(lines))
        content.set_data("\n".join(drawn).encode())
        page[NameObject("/Resources")] = names(Font=names(F=font))
        page.replace_contents(content)
    for title in outline:
        writer.add_outline_item(title=title, page_number=0)
    writer.write(name)
    return name


async def cited(memory):
    return [(record.metadata["source"], record.text.partition("\n")[2]) for record in await memory.find(ORG)]


async def test_markdown_is_split_along_its_headings(memory):
    await import_file(memory, ORG, saved("handbook.md", HANDBOOK))
    assert await cited(memory) == [
        ("handbook.md", "owner: support"),
        ("handbook.md > Refunds", "Refunds take 14 days.\n\n```sh\n# not a heading\n```"),
        ("handbook.md > Refunds > Abroad", "Add a week."),
        ("handbook.md > Shipping", "We ship on Mondays."),
    ]


async def test_an_organisations_document_is_cited_to_its_users_and_to_no_one_else(memory):
    await import_file(memory, ORG, saved("handbook.md", HANDBOOK))
    assert "handbook.md > Refunds" in await memory.context(ANA, "how many days do refunds take?")
    assert await memory.recall("org:other", "how many days do refunds take?") == []


async def test_what_a_document_says_is_not_what_the_user_said(memory):
    await import_file(memory, ORG, saved("letter.txt", "I live in Oslo."))
    assert [(record.source, record.key) for record in await memory.find(ORG)] == [("document", None)]


async def test_html_loses_its_scripts_and_menus(memory):
    page = """<title>Help</title><nav><a>Home</a></nav><script>var a = "<h1>";</script>
        <h1>Re<b>funds</b></h1><p>Fish &amp;
        chips<table><tr><td>EU<td>14 days</table><h2>Abroad</h2><ul><li>Add a week</ul>"""
    await import_file(memory, ORG, saved("help.html", page))
    assert await cited(memory) == [
        ("help.html > Refunds", "Fish & chips\nEU | 14 days"),
        ("help.html > Refunds > Abroad", "- Add a week"),
    ]


@pytest.mark.parametrize(("size", "outline"), [(20, ()), (10, ("Refunds", "Shipping"))])
async def test_a_pdf_is_split_by_its_outline_or_its_larger_type_and_cites_pages(memory, size, outline):
    first = [(size, "Refunds"), (10, "Refunds take 14 days.")]
    second = [(10, "Keep the receipt."), (size, "Shipping"), (10, "We ship on Mondays.")]
    await import_file(memory, ORG, saved_pdf("terms.pdf", first, second, outline=outline))
    assert await cited(memory) == [
        ("terms.pdf > Refunds, page 1", "Refunds take 14 days."),
        ("terms.pdf > Refunds, page 2", "Keep the receipt."),
        ("terms.pdf > Shipping, page 2", "We ship on Mondays."),
    ]


async def test_a_pdf_with_no_text_says_what_to_do(memory):
    with pytest.raises(InputError, match=r"scan\.pdf: .*OCR"):
        await import_file(memory, ORG, saved_pdf("scan.pdf", []))


@pytest.mark.parametrize("moved", [False, True])
async def test_a_changed_file_replaces_only_its_changed_passages(memory, moved):
    await import_file(memory, ORG, saved("old/handbook.md", HANDBOOK))
    path = Path(saved("old/handbook.md", HANDBOOK.replace("14 days", "30 days")))
    report = await import_file(memory, ORG, path.rename("handbook.md") if moved else path)
    assert (report.added, report.removed, report.reasons) == (1, 1, {"already stored": 3})
    assert "14 days" not in str(await memory.find(ORG, Query(history=True, hidden=True)))


async def test_two_files_of_one_name_are_two_documents_unless_they_are_named_as_one(memory):
    for team in ("sales", "support"):
        await import_file(memory, ORG, saved(f"{team}/README.md", f"About {team}"))
        await import_file(memory, "org:b", f"{team}/README.md", options={"name": "about.md"})
    assert [record.text for record in await memory.find(ORG)] == ["About sales", "About support"]
    assert [record.text for record in await memory.find("org:b")] == ["About support"]


async def test_a_folder_is_read_whole_and_a_bad_file_costs_no_other(memory):
    for name in ("hr/leave.md", ".git/notes.md", "logo.png", "broken.pdf"):
        saved(f"docs/{name}", "# Leave\n25 days")
    Path("docs/link.md").symlink_to(Path(saved("private.md", "Not for import")).resolve())
    report = await import_file(memory, ORG, "docs")
    assert await cited(memory) == [("hr/leave.md > Leave", "25 days")]
    assert report.reasons == {"broken.pdf: the PDF is damaged": 1, "in no known format (.png)": 1}


async def test_a_langchain_retriever_is_a_source_for_its_scope_alone(parts):
    vectors = InMemoryVectorStore(DeterministicFakeEmbedding(size=8))
    vectors.add_documents([Document("Refunds take 14 days.", metadata={"source": "wiki/refunds"})])
    source = RetrieverSource(vectors.as_retriever(), scope=ORG, timeout=240)
    async with Memory.open(**parts, plugins=[source]) as memory:
        await memory.remember(ANA, "Is waiting for two refunds")
        context = await memory.context(ANA, "refunds")
        assert "wiki/refunds" in context and "14 days" in context and "two refunds" in context
        assert await memory.recall("org:acme2", "refunds") == []
        assert len(await memory.recall(ANA, "refunds", where=Query(sources=("user",)))) == 1


async def test_a_failing_retriever_does_not_break_recall(parts, caplog):
    source = RetrieverSource(RunnableLambda(lambda query: 1 / 0), scope=None, name="wiki")
    async with Memory.open(**parts, plugins=[source]) as memory:
        await memory.remember(ANA, "Is waiting for two refunds")
        assert len(await memory.recall(ANA, "refunds")) == 1
    assert '"wiki" failed' in caplog.text


async def test_a_file_that_was_saved_empty_is_refused_and_its_passages_stay(memory):
    await import_file(memory, ORG, saved("handbook.md", HANDBOOK))
    with pytest.raises(InputError, match=r"handbook\.md: it is empty"):
        await import_file(memory, ORG, saved("handbook.md", ""))
    assert len(await cited(memory)) == 4
