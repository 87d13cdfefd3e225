"""An answer that the chat model writes from recalled memories, with citations."""

from dataclasses import dataclass, field
from datetime import datetime
from importlib.resources import files
from typing import Annotated

import typer

from dormio import Command, Hit, Memory, Query, Scope, hookimpl
from dormio.cli import LOCAL_SCOPE, JsonOption, ScopeOption, StoreOption, plain, print_json
from dormio.text import brief
from dormio_synthesis.citations import checked

__all__ = ["Answer", "answer"]

_TOKENS_PER_HIT = 300


@dataclass(frozen=True)
class Answer:
    text: str
    """Empty when nothing relevant is stored."""
    citations: dict[int, Hit] = field(default_factory=dict)
    """The hit behind each `[n]` in the text."""


async def answer(
    memory: Memory,
    scope: Scope | str,
    question: str,
    *,
    max_tokens: int = 1000,
    as_of: datetime | str | None = None,
    where: Query | None = None,
) -> Answer:
    """Answer from memory with one model call, or with none if nothing relevant is stored."""
    from langchain_core.messages import HumanMessage, SystemMessage

    host = memory.host("synthesis")
    if not (found := await memory.relevant(scope, question, max_tokens=max_tokens, as_of=as_of, where=where)):
        return Answer("")
    hits = dict(enumerate(found, 1))
    sources = "\n".join(f"[{number}] {brief([hit], _TOKENS_PER_HIT)[0]}" for number, hit in hits.items())
    rules = files(__package__).joinpath("prompt.md").read_text(encoding="utf-8")
    request = f"{sources}\n\nToday: {str(as_of or host.now())[:10]}\nQuestion: {question}"
    text = await host.ask(scope, [SystemMessage(rules), HumanMessage(request)], purpose="synthesis")
    text, cited = checked(text, hits, "\n".join([question, *(hit.record.text for hit in found)]))
    return Answer(text, {number: hits[number] for number in cited})


async def ask(
    question: Annotated[str, typer.Argument(help="What to answer.")],
    model: Annotated[str | None, typer.Option(help="A provider:name string; also DORMIO_MODEL.")] = None,
    as_of: Annotated[
        str | None, typer.Option(metavar="TIME", help="From what was true then, such as 2024-03-01.")
    ] = None,
    store: StoreOption = None,
    scope: ScopeOption = LOCAL_SCOPE,
    as_json: JsonOption = False,
) -> None:
    """Have the chat model answer a question from memory, with citations. Nothing is stored."""
    async with Memory.open(store=store, model=model) as memory:
        found = await answer(memory, scope, question, as_of=as_of)
    if as_json:
        print_json(found)
        return
    print(plain(found.text) or "Nothing relevant is stored.")
    for number, hit in sorted(found.citations.items()):
        print(f"[{number}]", plain(" ".join(brief([hit], _TOKENS_PER_HIT)[0].split("\n")[1:-1])))


@hookimpl
def dormio_commands() -> list[Command]:
    return [Command("ask", ask)]
