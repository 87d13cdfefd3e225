import asyncio
import base64
import random
import zipfile
import zlib
from pathlib import Path

import pytest

from dormio import InputError
from dormio_importers import import_file
from dormio_knowledge import child

ORG = "org:acme"
PICTURE = base64.b64encode(random.Random(1).randbytes(150_000)).decode()


async def imported(memory, name, content, **options):
    """The text of each passage."""
    Path(name).write_bytes(content.encode() if isinstance(content, str) else content)
    await import_file(memory, ORG, name, options=options)
    return [record.text for record in await memory.find(ORG)]


@pytest.mark.parametrize(
    ("front", "expected"),
    [
        (
            'author:\n  - "[[Ines Holt]]"\n  - Bo\nread on: 2024-03-01\nrating:',
            "author: Ines Holt, Bo\nread on: 2024-03-01",
        ),
        ("country: NO\nzip: 01234\naddress:\n  city: Oslo", "country: NO\nzip: 01234\naddress: city, Oslo"),
        ("tags: #roof #home", "tags: #roof #home"),
        ("title: Roofs: a history", "title: Roofs: a history"),
        ("a: &a [x, x]\nb: &b [*a, *a]\nc: [*b, *b]", "a: x, x"),
    ],
)
async def test_a_notes_properties_are_its_content(memory, front, expected):
    assert await imported(memory, "Slate.md", f"---\n{front}\n---\n") == [f"Slate\n{expected}"]


async def test_a_note_is_found_by_its_name(memory):
    await imported(memory, "Boiler.md", "Serviced in May.")
    await imported(memory, "Ines_Holt.md", "# Work\nSells slate.")
    assert (await memory.recall(ORG, "Ines Holt"))[0].record.text == "Ines Holt > Work\nSells slate."


async def test_only_real_headings_part_a_text(memory):
    text = "- a list\n  ```\n  # code\n  ```\n\n> # quoted\n\nTwo lines\nof prose\n---\n\n#\u00a0Using C#\nFine."
    assert await imported(memory, "README.md", text) == [text.partition("\n\n#")[0], "Using C#\nFine."]


async def test_an_embedded_picture_is_not_text(memory):
    text = f"Serviced in May. ![label](data:image/png;base64,{PICTURE})"
    assert await imported(memory, "README.md", text) == ["Serviced in May. ![label]([image])"]


async def test_a_page_whose_comment_never_closes_is_refused(memory):
    with pytest.raises(InputError, match=r"a\.html: line 2: .*never closed"):
        await imported(memory, "a.html", "<p>Figs\n" + "<!--" * 40_000)


ROWS = ["staff\nName: Zoë Lind | City: Oslo | Rate: 12,50", "staff\nName: Bo | Rate: 9,00"]


@pytest.mark.parametrize(
    "saved",
    [
        'Name,City,Rate\nZoë Lind,Oslo,"12,50"\nBo,,"9,00"\n',
        "\ufeffName;City;Rate\r\nZoë Lind;Oslo;12,50\r\n;;\r\n\r\nBo;;9,00",
        "sep=;\nName;City;Rate;;\nZoë Lind;Oslo;12,50;;\nName;City;Rate;;\nBo;;9,00;;\n",
        "\tName\tCity\tRate\n\tZoë Lind\tOslo\t12,50\n\tBo\t\t9,00\n".encode("utf-16"),
        '"Name", "City", "Rate"\n"Zoë Lind ", "Oslo", "12,50"\n"Bo", "", "9,00"\n'.encode("cp1252"),
    ],
    ids=["plain", "semicolons", "declared", "tabs", "padded"],
)
async def test_a_table_gives_the_same_rows_however_it_was_saved(memory, saved):
    assert await imported(memory, "staff.csv", saved) == ROWS


@pytest.mark.parametrize("padding", ["", ";;"])
async def test_titles_above_the_header_are_kept_apart_from_it(memory, padding):
    saved = f"Staff, by city{padding}\nAs of;1 May\n{padding}\nName;City;Rate\nZoë Lind;Oslo;12,50\nBo;;9,00\n"
    assert await imported(memory, "staff.csv", saved) == ["Staff, by city\nAs of | 1 May", *ROWS]


@pytest.mark.parametrize(
    ("saved", "last"),
    [
        ("Rates, net\nOslo, May\nName;Rate\nAl;1,50\nBo;9,00\n", "Name: Bo | Rate: 9,00"),
        ("Name,Tags\nAl,a;b;c\nBo,d;e;f\n", "Name: Bo | Tags: d;e;f"),
        ("Name,City,Job,\nAl,Oslo,Cook,new\nBo,Rome,Vet,old\n", "Name: Bo | City: Rome | Job: Vet | old"),
        (",Name,City\n0,Al,Oslo\n1,Bo,Rome\n", "1 | Name: Bo | City: Rome"),
    ],
)
async def test_stray_separators_and_unnamed_columns_do_not_move_the_header(memory, saved, last):
    assert (await imported(memory, "index.csv", saved))[-1] == last


async def test_a_table_with_no_header_keeps_its_first_row(memory):
    assert await imported(memory, "index.csv", "Zoë,31\nBo,44\n") == ["Zoë | 31", "Bo | 44"]


async def test_each_passage_of_a_long_row_says_whose_it_is(memory):
    texts = await imported(memory, "index.csv", f"Name,Notes\nZoë,{'Pays late. ' * 60}Moved.\n")
    assert len(texts) == 2 and all(text.startswith("Zoë\n") for text in texts)


async def test_a_quote_left_open_is_placed(memory):
    with pytest.raises(InputError, match=r"staff\.csv: line 3: a quotation mark"):
        await imported(memory, "staff.csv", 'Name,City\nZoë,Oslo\n"Bo,Rome\nAl,Bern\n')


def paragraph(text, style=None):
    styled = f'<w:pPr><w:pStyle w:val="{style}"/></w:pPr>' if style else ""
    return f"<w:p>{styled}<w:r><w:t>{text}</w:t></w:r></w:p>"


def docx(body, header=""):
    namespace = 'xmlns:w="http://schemas.openxmlformats.org/wordprocessingml/2006/main"'
    style = '<w:style w:type="paragraph" w:styleId="Kop1"><w:name w:val="heading 1"/></w:style>'
    with zipfile.ZipFile("made.zip", "w", zipfile.ZIP_DEFLATED) as archive:
        archive.writestr("[Content_Types].xml", "<Types/>")
        archive.writestr("word/document.xml", f"<w:document {namespace}><w:body>{body}</w:body></w:document>")
        archive.writestr("word/styles.xml", f"<w:styles {namespace}>{style}</w:styles>")
        archive.writestr("word/header1.xml", f"<w:hdr {namespace}>{header}</w:hdr>")
    return Path("made.zip").read_bytes()


async def test_a_word_file_is_read_as_it_now_stands_with_its_tables_and_header(memory):
    changed = (
        "<w:p><w:del><w:r><w:delText>Ten</w:delText></w:r></w:del><w:ins><w:r><w:t>14 days</w:t></w:r></w:ins></w:p>"
    )
    rows = (f"<w:tr><w:tc>{paragraph(a)}</w:tc><w:tc>{paragraph(b)}</w:tc></w:tr>" for a, b in ("ab", "cd"))
    body = f"{paragraph('Refunds', 'Kop1')}{changed}<w:tbl>{''.join(rows)}</w:tbl>"
    texts = await imported(memory, "terms.docx", docx(body, paragraph("Acme Ltd")))
    assert texts == ["terms > Refunds\n14 days\n\na | b\nc | d", "terms\nAcme Ltd"]


async def test_a_word_file_that_unpacks_without_end_is_refused(memory):
    with pytest.raises(InputError, match="limit of 50 MB"):
        await imported(memory, "terms.docx", docx("<w:p/>" * 9_000_000))


def pdf(drawing, *annotations, pages=1):
    """Every page has the same drawing and annotations."""
    packed = zlib.compress(drawing.encode())
    page = f"<</Type/Page/Parent 2 0 R/Contents 3 0 R/Annots[{''.join(annotations)}]>>".encode()
    font = "/Resources<</Font<</F<</Type/Font/Subtype/Type1/BaseFont/Helvetica>>>>>>"
    kids = " ".join(f"{4 + n} 0 R" for n in range(pages))
    objects = [
        b"<</Type/Catalog/Pages 2 0 R>>",
        f"<</Type/Pages/Count {pages}/MediaBox[0 0 600 800]{font}/Kids[{kids}]>>".encode(),
        b"<</Filter/FlateDecode/Length %d>>\nstream\n%s\nendstream" % (len(packed), packed),
        *[page] * pages,
    ]
    data, index = b"%PDF-1.7\n", b"0000000000 65535 f \n"
    for number, body in enumerate(objects, 1):
        index += b"%010d 00000 n \n" % len(data)
        data += b"%d 0 obj\n%s\nendobj\n" % (number, body)
    size = len(objects) + 1
    return data + b"xref\n0 %d\n%strailer\n<</Root 1 0 R/Size %d>>\nstartxref\n%d\n%%%%EOF" % (
        size,
        index,
        size,
        len(data),
    )


def lines(*texts):
    return "\n".join(f"BT /F 10 Tf 50 {750 - 20 * row} Td ({text}) Tj ET" for row, text in enumerate(texts))


async def test_what_was_filled_into_a_form_is_read(memory):
    fields = [
        "/Widget/T(f1)/TU(Tenant:)/V(Ines Holt)",
        "/Widget/Parent<</T(heating)/V/Gas>>",
        "/Widget/Parent<</T(heating)/V/Gas>>",
        "/Widget/T(pets)/V/Off",
        "/Widget/T(rooms)/V[(Hall)(Attic)]",
        "/Widget/T(pin)/Ff 8192/V(1234)",
        "/FreeText/Contents(Keys handed over)",
    ]
    texts = await imported(memory, "lease.pdf", pdf(lines("Lease"), *(f"<</Subtype{each}>>" for each in fields)))
    assert texts == ["Lease\nTenant: Ines Holt\nheating: Gas\nrooms: Hall, Attic\nKeys handed over"]


async def test_words_divided_at_the_end_of_a_line_are_joined(memory):
    page = lines("Lease: a reim-", "bursement by e-mail for a part-", "time guard in Baden-", "Baden, part-time.")
    expected = "Lease: a reimbursement by e-mail for a part-time guard in Baden-Baden, part-time."
    assert await imported(memory, "lease.pdf", pdf(page)) == [expected]


@pytest.mark.parametrize(("pages", "limit"), [(2000, "limit of 300 MB"), (25, "limit of 20,000,000 characters")])
async def test_a_small_pdf_that_expands_is_refused(memory, pages, limit):
    with pytest.raises(InputError, match=limit):
        await imported(memory, "a.pdf", pdf(lines("word " * 200_000), pages=pages))


SLOW = pdf("1 0 0 1 0 0 cm\n" * 500_000 + lines("a"), pages=30)


async def test_a_file_that_takes_too_long_is_stopped(memory, monkeypatch):
    monkeypatch.setattr(child, "BASE_SECONDS", 2)
    with pytest.raises(InputError, match="takes more than 2 seconds"):
        await imported(memory, "a.pdf", SLOW)


async def test_a_file_that_takes_too_much_memory_is_stopped(memory, monkeypatch):
    monkeypatch.setattr(child, "MAX_MEMORY", 200_000_000)
    with pytest.raises(InputError, match="limit of 200 MB of memory"):
        await imported(memory, "a.docx", docx("<w:p/>" * 5_000_000))


async def test_recall_goes_on_beside_slow_imports_and_cancelling_them_ends_their_processes(memory, monkeypatch):
    started, start, running = [], asyncio.create_subprocess_exec, asyncio.Event()

    async def watched(*args, **options):
        started.append(await start(*args, **options))
        running.set()
        return started[-1]

    monkeypatch.setattr(asyncio, "create_subprocess_exec", watched)
    Path("a.pdf").write_bytes(SLOW)
    await memory.remember("user:bo", "Keeps bees")
    imports = [asyncio.create_task(import_file(memory, ORG, "a.pdf")) for _ in range(40)]
    await running.wait()
    assert await memory.recall("user:bo", "bees")
    assert not any(task.done() for task in imports)
    for task in imports:
        task.cancel()
    await asyncio.wait(imports)
    assert 0 < len(started) <= 2 and all(process.returncode for process in started)
