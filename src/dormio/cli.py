"""The `dormio` command: a shell for the commands that plugins bring, and what those commands share."""

from __future__ import annotations

import asyncio
import atexit
import functools
import gc
import inspect
import json
import logging
import os
import re
import sys
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from typing import Annotated, Any

import typer
from importlib_metadata import version
from pydantic_core import to_jsonable_python

from dormio.contracts.settings import Settings, load
from dormio.errors import ConfigError, DormioError
from dormio.memory.facade import Memory

__all__ = ["LOCAL_SCOPE", "JsonOption", "ScopeOption", "StoreOption", "main", "plain", "print_json"]

LOCAL_SCOPE = "user:local"
StoreOption = Annotated[
    str | None, typer.Option("--store", help="A SQLite file or a postgresql:// URL; also DORMIO_STORE.")
]
ScopeOption = Annotated[str, typer.Option("--scope", help="Whose memory, such as org:acme/user:ana.")]
JsonOption = Annotated[bool, typer.Option("--json", help="Print JSON.")]

_CONTROL = re.compile(r"[\x00-\x08\x0b-\x1f\x7f-\x9f\ud800-\udfff]")


def plain(text: str) -> str:
    """Stored text without the control characters by which it could drive a terminal."""
    return _CONTROL.sub("\ufffd", text.replace("\r\n", "\n"))


def print_json(value: Any) -> None:
    print(json.dumps(to_jsonable_python(value), indent=2))


def main() -> None:
    """A user's mistake exits with 2 and one line on standard error."""
    logging.basicConfig(format="%(message)s")
    try:
        with _uncollected():
            app = _app()
        app(prog_name="dormio")
    except DormioError as error:
        print(f"dormio: {plain(str(error))}", file=sys.stderr)
        sys.exit(2)
    except BrokenPipeError:
        os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())  # or Python complains again as it exits
        sys.exit(1)
    except OSError as error:
        print(f"dormio: {error.filename or 'error'}: {error.strerror or type(error).__name__}", file=sys.stderr)
        sys.exit(2)


@contextmanager
def _uncollected() -> Iterator[None]:
    """Modules last as long as the process. Searching them for garbage, now and at exit, slows every command."""
    gc.disable()
    try:
        yield
    finally:
        gc.freeze()
        gc.enable()
        atexit.register(gc.freeze)


def _app() -> typer.Typer:
    app = typer.Typer(
        no_args_is_help=True,
        add_completion=False,
        pretty_exceptions_enable=False,
        rich_markup_mode=None,  # Rich's help shows flags as if they took a value
        context_settings={"max_content_width": 120},
    )

    @app.callback(invoke_without_command=True)
    def dormio(show_version: Annotated[bool, typer.Option("--version", help="Print the version.")] = False) -> None:
        """Agents that remember. Settings come from dormio.toml, .env and DORMIO_* variables."""
        if show_version:
            print(f"dormio {version('dormio')}")
            raise typer.Exit

    try:
        commands = Memory(load()).registry["commands"]
    except ConfigError:
        # Help and `doctor` must work with broken settings; the other commands meet the error again themselves.
        commands = Memory(Settings()).registry["commands"]
        if sys.argv[1:] and not sys.argv[1].startswith("-") and all(sys.argv[1] != c.name for c in commands):
            raise
    named = [command for command in commands if [command.name] == sys.argv[1:2]]
    for command in named or commands:  # building every command's options is slow
        if isinstance(command.run, typer.Typer):
            for info in command.run.registered_commands:
                info.callback = info.callback and _blocking(info.callback)
            app.add_typer(command.run, name=command.name)
        else:
            app.command(command.name)(_blocking(command.run))
    return app


def _blocking(function: Callable[..., Any]) -> Callable[..., Any]:
    if not inspect.iscoroutinefunction(function):
        return function

    @functools.wraps(function)
    def run(*args: Any, **kwargs: Any) -> None:
        asyncio.run(function(*args, **kwargs))

    return run
