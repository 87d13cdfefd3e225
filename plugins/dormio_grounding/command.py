"""`dormio check`: audit transcripts."""

from __future__ import annotations

import sys
from collections import Counter
from collections.abc import Callable
from contextlib import nullcontext
from typing import Annotated, Any

import typer

from dormio import Host, InputError
from dormio.cli import JsonOption, plain, print_json


def check_command(host: Host[Any]) -> Callable[..., None]:
    def check_file(
        file: Annotated[str, typer.Argument(help='JSON Lines, one {"messages": [...]} a line; - is standard input.')],
        threshold: Annotated[float, typer.Option(min=0, max=1, help="Leave out findings below this confidence.")] = 0,
        identifier_key: Annotated[
            list[str] | None, typer.Option(help="A key of your own whose values are identifiers; may be repeated.")
        ] = None,
        json: JsonOption = False,
    ) -> None:
        """Find claims and identifiers in transcripts that nothing bears out. Exits 1 if there are any."""
        from dormio_grounding import transcripts
        from dormio_grounding.detector import audit_in
        from dormio_grounding.language import lexicon_for

        rows: list[dict[str, Any]] = []
        conversations = 0
        try:
            with nullcontext(sys.stdin.buffer) if file == "-" else open(file, "rb") as stream:
                for line, each in transcripts.read(stream):
                    conversations += 1
                    rows += [
                        {"line": line, "message": each.places[index], **vars(finding)}
                        for index, finding in audit_in(
                            lexicon_for(host), each.messages, each.tools, identifier_key or ()
                        )
                        if finding.confidence >= threshold
                    ]
            if not conversations:
                raise InputError("it holds no conversation")
        except InputError as error:
            raise InputError(f"{file}: {error}") from None
        if json:
            print_json([row | {"text": row["text"].encode(errors="replace").decode()} for row in rows])
        else:
            _report(file, rows, conversations)
        raise typer.Exit(1 if rows else 0)

    return check_file


def _report(file: str, rows: list[dict[str, Any]], conversations: int) -> None:
    for row in rows:
        text = " ".join(row["text"].split())
        print(plain(f"{file}:{row['line']}: message {row['message']}: {row['kind']} ({row['confidence']:.2f})"))
        print(plain(f'    "{text}"\n    {" ".join(row["reason"].split())}'))
    checked = _count(conversations, "conversation")
    if rows:
        kinds = ", ".join(f"{count} {kind}" for kind, count in sorted(Counter(row["kind"] for row in rows).items()))
        affected = len({row["line"] for row in rows})
        print(f"\n{_count(len(rows), 'finding')} ({kinds}) in {affected} of {checked}.")
    else:
        print(f"Nothing found in {checked}.")


def _count(number: int, noun: str) -> str:
    return f"{number} {noun}{'' if number == 1 else 's'}"
