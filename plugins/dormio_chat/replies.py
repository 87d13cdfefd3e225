"""One turn of the agent on the terminal, with the questions that it pauses to ask."""

from __future__ import annotations

import json
from collections.abc import AsyncGenerator, Sequence
from contextlib import aclosing, suppress
from typing import TYPE_CHECKING, Any

from dormio import Event, Pause, PauseError, Record, Reply, Scope, events
from dormio.text import cut
from dormio_chat.terminal import Terminal

if TYPE_CHECKING:
    from dormio import Agent


class Replies:
    def __init__(self, agent: Agent, scope: Scope, terminal: Terminal) -> None:
        self._agent, self._scope, self._terminal = agent, scope, terminal
        self._recalled: dict[str, Record] = {}
        self._waiting: Sequence[Pause] = ()

    async def reply_to(self, text: str, conversation: str) -> list[Record]:
        """Show the reply, and return what it recalled."""
        self._recalled = {}
        await self._terminal.stoppable(
            self._show(self._agent.stream(text, scope=self._scope, conversation=conversation))
        )
        await self._settle(conversation)
        return list(self._recalled.values())

    async def settle_earlier(self, conversation: str) -> None:
        self._waiting = await self._agent.pauses(self._scope, conversation)
        await self._settle(conversation)

    async def _settle(self, conversation: str) -> None:
        while self._waiting and (answer := await self._ask(pause := self._waiting[0])):
            resumed = self._agent.stream_resume(pause.token, answer[0], scope=self._scope, result=answer[1])
            try:
                await self._terminal.stoppable(self._show(resumed))
            except PauseError as error:
                self._terminal.note(str(error), "red")
                self._waiting = await self._agent.pauses(self._scope, conversation)

    async def _ask(self, pause: Pause) -> tuple[str, Any] | None:
        """The answer and its result, or None if the input ends, which leaves the pause open."""
        if pause.tool == "ask_user" and pause.kind == "client":
            options = {str(number): option for number, option in enumerate(pause.args.get("options") or (), 1)}
            self._terminal.show("\n".join([pause.args["question"], *(f"  {n}. {o}" for n, o in options.items())]))
            if (line := await self._terminal.read("answer> ")) is None:
                return None
            return ("provide_result", options.get(line, line)) if line else ("reject", None)

        asked = f"{pause.tool} {json.dumps(pause.args, ensure_ascii=False)}"
        asked += f"\n{pause.name}: {json.dumps(pause.payload, ensure_ascii=False)}" if pause.name else ""
        takes_value = pause.kind == "client" or pause.returns is not None
        choices = f"y, n, or {'a JSON result' if takes_value else 'why not'}"
        if pause.returns is not None:
            choices = f"n, or a JSON result that fits {json.dumps(pause.returns, ensure_ascii=False)}"
        self._terminal.note(f"Allow {asked}? {choices}", "bold yellow")
        if (line := await self._terminal.read("allow> ")) is None:
            return None
        if line.lower() in ("y", "yes"):
            return "approve", None
        if takes_value:
            with suppress(ValueError, RecursionError):
                return "provide_result", json.loads(line)
        return "reject", None if line.lower() in ("", "n", "no") else line

    async def _show(self, stream: AsyncGenerator[Event, None]) -> None:
        self._waiting = ()
        notes: list[str] = []
        reply: Reply | None = None
        with self._terminal.answer() as write:
            async with aclosing(stream):
                async for event in stream:
                    if isinstance(event, events.Text):
                        write(event.text)
                    elif isinstance(event, events.ToolEnd):
                        notes.append(f"{event.tool}: {event.status}")
                    elif isinstance(event, events.Recalled):
                        self._recalled |= {hit.record.id: hit.record for hit in event.hits}
                    elif isinstance(event, events.Remembered):
                        notes += [f"remembered: {cut(r.text, 30)}" for r in event.records if r.until is None]
                    elif isinstance(event, events.Error):
                        raise event.error
                    elif isinstance(event, events.Done):
                        reply = event.reply
        for note in notes if self._terminal.interactive else ():
            self._terminal.note(f"· {note}")
        for finding in reply.findings if reply else ():
            self._terminal.note(f'Unconfirmed: "{finding.text}" ({finding.reason or finding.kind})', "yellow")
        if reply and reply.stopped in ("length", "model_refusal", "content_filter"):
            self._terminal.note(f"The model stopped early: {reply.stopped.replace('_', ' ')}", "yellow")
        self._waiting = reply.pauses if reply else ()
