"""Reading and showing. In a pipe, answers go to standard output as plain text, and all else to standard error."""

from __future__ import annotations

import asyncio
import io
import os
import signal
import sys
import threading
from collections.abc import Callable, Coroutine, Iterator, Sequence
from concurrent.futures import Future
from contextlib import contextmanager, suppress
from importlib.resources import files
from typing import Any

from rich.console import Console
from rich.live import Live
from rich.markdown import Markdown
from rich.spinner import Spinner

from dormio.cli import plain
from dormio.text import text_stream

HELP = files(__package__).joinpath("help.txt").read_text("utf-8").strip()
COMMANDS = [line.split()[0] for line in HELP.splitlines()]


class Terminal:
    def __init__(self) -> None:
        self.interactive = sys.stdin.isatty() and sys.stdout.isatty()
        self._console = Console(highlight=False, markup=False, emoji=False)
        self._lines: io.TextIOWrapper | None = None
        if isinstance(sys.stdout, io.TextIOWrapper):
            sys.stdout.reconfigure(errors="replace")

    async def read(self, prompt: str, earlier: Sequence[str] = ()) -> str | None:
        """The next line, or None at the end of input. The arrow keys step through `earlier`."""
        if not self.interactive:
            return await self._piped_line()
        from prompt_toolkit import PromptSession
        from prompt_toolkit.completion import WordCompleter
        from prompt_toolkit.history import InMemoryHistory

        # Only menus need the cursor's position, and a terminal that cannot report it would warn at every prompt.
        os.environ.setdefault("PROMPT_TOOLKIT_NO_CPR", "1")
        session: PromptSession[str] = PromptSession(
            [("bold fg:ansicyan", prompt)],
            history=InMemoryHistory([plain(line) for line in earlier]),
            completer=WordCompleter(COMMANDS, sentence=True),
            complete_while_typing=False,
            reserve_space_for_menu=0,
        )
        try:
            return (await session.prompt_async()).strip()
        except KeyboardInterrupt:
            return ""
        except EOFError:
            return None

    def show(self, text: str) -> None:
        print(plain(text), flush=True)

    def note(self, text: str, style: str = "dim") -> None:
        if self.interactive:
            self._console.print(plain(text), style=style)
        else:
            print(plain(text), file=sys.stderr, flush=True)

    @contextmanager
    def answer(self) -> Iterator[Callable[[str], None]]:
        """Gives a function that takes each piece of one reply."""
        pieces: list[str] = []

        def write(piece: str) -> None:
            pieces.append(plain(piece))
            if not self.interactive:
                print(pieces[-1], end="", flush=True)

        if not self.interactive:
            try:
                yield write
            finally:
                print(end="\n" if pieces else "", flush=True)
            return
        waiting = Spinner("dots", style="dim")

        def rendered() -> Markdown | Spinner:
            return Markdown("".join(pieces), hyperlinks=False) if pieces else waiting

        try:
            with Live(console=self._console, get_renderable=rendered, refresh_per_second=8, transient=True):
                yield write
        finally:
            if pieces:
                self._console.print(rendered())

    async def stoppable(self, work: Coroutine[Any, Any, None]) -> None:
        """Run the work so that Ctrl-C ends it, and not the chat."""
        if not self.interactive:
            return await work
        task, loop = asyncio.create_task(work), asyncio.get_running_loop()
        with suppress(NotImplementedError):  # Windows has no such handlers
            loop.add_signal_handler(signal.SIGINT, task.cancel)
        await asyncio.wait([task])
        with suppress(NotImplementedError):
            loop.remove_signal_handler(signal.SIGINT)
        return self.note("Stopped.") if task.cancelled() else task.result()

    async def _piped_line(self) -> str | None:
        """Read in a thread that cannot keep the process alive, so that background work and Ctrl-C go on meanwhile."""
        line: Future[str | None] = Future()

        def read() -> None:
            line.set_running_or_notify_cancel()
            try:
                line.set_result(self._read_line())
            except OSError as error:
                line.set_exception(error)

        threading.Thread(target=read, daemon=True).start()
        return await asyncio.wrap_future(line)

    def _read_line(self) -> str | None:
        if self._lines is None:
            self._lines = text_stream(io.BufferedReader(io.FileIO(sys.stdin.fileno(), closefd=False)))
        return line.strip() if (line := self._lines.readline()) else None
