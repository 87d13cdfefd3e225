"""The chat's loop, its slash commands, and its answers when there is no model."""

from __future__ import annotations

import re
import uuid
from collections.abc import Sequence
from typing import TYPE_CHECKING

from dormio import DormioError, InputError, Memory, Query, Record, Scope, vocabulary
from dormio.text import cut
from dormio_chat.replies import Replies
from dormio_chat.terminal import HELP, Terminal

if TYPE_CHECKING:
    from dormio import Agent

NO_MODEL = (
    "No model is configured: what you say is stored, and the answer is what it recalls.\n"
    "For a real chat add --model provider:name, such as ollama:qwen3."
)
RELATED = "Stored. Recalled from memory:"
UNRELATED = "Stored. Nothing related was recalled."
LISTED = 20
INPUT_HISTORY = 200


async def converse(model: str | None, store: str | None, scope: str, conversation: str) -> bool:
    """Chat until the input ends. False means that a piped line failed."""
    if not conversation:
        raise InputError("--conversation cannot be empty")
    memory, whose = Memory.open(store, model=model), Scope(scope)
    if memory.settings.for_scope(whose).model is None:
        async with memory:
            return await Session(memory, None, whose, conversation).run()
    from dormio import Agent

    async with Agent(model, store=store) as agent:
        return await Session(agent.memory, agent, whose, conversation).run()


class Session:
    def __init__(self, memory: Memory, agent: Agent | None, scope: Scope, conversation: str) -> None:
        self._memory, self._scope, self._conversation = memory, scope, conversation
        self._terminal = Terminal()
        self._replies = Replies(agent, scope, self._terminal) if agent else None
        self._recalled: list[Record] = []
        self._numbered: list[Record] = []

    async def run(self) -> bool:
        terminal, failed = self._terminal, False
        if terminal.interactive:
            terminal.note(f"Dormio · {self._scope} · /help lists the commands")
        if self._replies is None:
            terminal.note(NO_MODEL, "yellow")
        elif terminal.interactive:  # a piped line was not written as an answer to an old question
            await self._replies.settle_earlier(self._conversation)
        farewells = (None, "/quit", "/exit", *(("quit", "exit") if terminal.interactive else ()))
        while (line := await terminal.read("> ", await self._earlier_input())) not in farewells:
            try:
                if line:
                    await self._handle(line)
            except DormioError as error:
                terminal.note(f"dormio: {error}", "red")
                failed = True
        return terminal.interactive or not failed

    async def _handle(self, line: str) -> None:
        if command := re.fullmatch(r"/([a-z]+)(?:\s+(.*))?", line, re.DOTALL):
            await self._command(command[1], command[2] or "")
            return
        text = line[1:] if line.startswith("//") else line
        if self._replies:
            self._recalled = await self._replies.reply_to(text, self._conversation)
            return
        hits = (await self._memory.briefing(self._scope, text)).best()
        message = {"role": "user", "content": text, "id": uuid.uuid4().hex}
        stored = await self._memory.add_messages(self._scope, [message], conversation=self._conversation)
        is_related, has_told = any(hit.is_relevant for hit in hits), any(r.kind != "message" for r in stored.added)
        self._recalled = [hit.record for hit in hits if is_related or not has_told]
        self._list(self._recalled, RELATED if is_related else f"{UNRELATED} Known about you:", UNRELATED)
        if self._terminal.interactive:
            for fact in (record for record in stored.added if record.kind == "fact"):
                self._terminal.note(f"· remembered: {cut(fact.text, 30)}")

    async def _command(self, name: str, argument: str) -> None:
        if name == "recalled":
            self._list(self._recalled, "Recalled for the last answer:", "The last answer recalled nothing.")
        elif name == "memory" and argument:
            self._list(await self._search(argument), "Found:", "Nothing was found.")
        elif name == "memory":
            facts = await self._memory.find(self._scope, Query(kinds=("fact",), order="-at", limit=LISTED))
            self._list(facts, "The latest facts:", "No facts are stored yet; /memory WORDS also searches messages.")
        elif name == "forget":
            await self._forget(argument.replace(",", " ").split())
        elif name == "new":
            self._conversation = uuid.uuid4().hex[:8]
            self._terminal.note(f"This is a new conversation; --conversation {self._conversation} continues it.")
        elif name == "help":
            self._terminal.show(HELP)
        else:
            raise InputError(f"there is no command /{name[:20]}; /help lists them")

    async def _forget(self, numbers: Sequence[str]) -> None:
        listed = {str(number): record for number, record in enumerate(self._numbered, 1)}
        if not numbers or not set(numbers) <= listed.keys():
            raise InputError("/forget takes numbers from the last list; /recalled or /memory shows one")
        try:
            for number in numbers:
                # Forgetting one record can take another of the list with it.
                if await self._still_stored([listed[number]]):
                    await self._memory.forget(self._scope, listed[number].id)
                self._terminal.show(f"Forgot {number}.")
        finally:
            self._recalled = await self._still_stored(self._recalled)

    async def _still_stored(self, records: Sequence[Record]) -> list[Record]:
        query = Query(ids=tuple(record.id for record in records), history=True)
        found = {(record.scope, record.id): record for record in await self._memory.find(self._scope, query)}
        return [found[record.scope, record.id] for record in records if (record.scope, record.id) in found]

    async def _search(self, text: str) -> list[Record]:
        hits = await self._memory.relevant(self._scope, text)
        return [hit.record for hit in hits if not hit.outdated][:LISTED]

    def _list(self, records: Sequence[Record], heading: str, if_none: str) -> None:
        self._numbered = list(records)
        self._terminal.show(heading if records else if_none)
        for number, record in enumerate(records, 1):
            who = record.speaker or record.source if record.kind in ("message", vocabulary.STATEMENT) else record.kind
            text = cut(" ".join(record.text.split()), 150)
            self._terminal.show(f"  {number}. {record.local_at:%Y-%m-%d} {who}: {text}")

    async def _earlier_input(self) -> list[str]:
        """From the store and not a file, so that it holds no credential and nothing erased or forgotten."""
        if not self._terminal.interactive:
            return []
        query = Query(kinds=("message",), sources=("user",), order="-position", limit=INPUT_HISTORY)
        return [record.text for record in reversed(await self._memory.find(self._scope, query, inherited=False))]
