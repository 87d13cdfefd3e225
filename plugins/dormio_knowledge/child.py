"""Read a document in a process of its own, which can be stopped, and whose time and memory have limits.

A thread could not be stopped, and would hold Python's lock against every other tenant's recall.
"""

from __future__ import annotations

import asyncio
import json
import os
import signal
import sys
from contextlib import suppress
from pathlib import Path

from dormio import InputError
from dormio_knowledge.formats import read_sections
from dormio_knowledge.sections import MAX_TEXT, Section

MAX_MEMORY = 1_000_000_000
MAX_SECONDS = 600
BASE_SECONDS = 20
SECONDS_PER_MB = 40


async def read_in_child(file: Path, encoding: str | None) -> list[Section]:
    seconds = min(MAX_SECONDS, BASE_SECONDS + SECONDS_PER_MB * file.stat().st_size // 1_000_000)
    too_slow = InputError(f"reading it takes more than {seconds} seconds, the limit for its size")
    command = (sys.executable, "-P", "-c", f"from {__name__} import main; main()")
    child = await asyncio.create_subprocess_exec(
        *(*command, file, encoding or "", str(seconds), str(MAX_MEMORY)),
        stdin=asyncio.subprocess.DEVNULL,
        stdout=asyncio.subprocess.PIPE,
        stderr=asyncio.subprocess.DEVNULL,  # the parsers' warnings quote the document
        env=os.environ | {"PYTHONPATH": os.pathsep.join(filter(None, sys.path))},
    )
    try:
        # The child counts its own processor time, which a busy machine does not shorten. Windows has only this clock.
        output, _ = await asyncio.wait_for(child.communicate(), seconds * (1 if sys.platform == "win32" else 10))
    except TimeoutError:
        raise too_slow from None
    finally:
        with suppress(ProcessLookupError):
            child.kill()
        await child.wait()
    if sys.platform != "win32" and child.returncode == -signal.SIGXCPU:
        raise too_slow
    if child.returncode:
        raise InputError(
            f"the process that read it ended with status {child.returncode}; it may be damaged or too large"
        )
    if isinstance(answer := json.loads(output), str):
        raise InputError(answer)
    return [Section(tuple(headings), text, page) for headings, text, page in answer]


def main() -> None:
    """Print the sections of a file as JSON, or a string that says why not."""
    file, encoding, seconds, memory = sys.argv[1:]
    _limit(int(seconds), int(memory))
    answer: list[Section] | str
    try:
        answer = read_sections(Path(file), encoding or None)
        if sum(len(section.text) for section in answer) > MAX_TEXT:
            answer = f"its text is longer than the limit of {MAX_TEXT:,} characters"
    except (InputError, OSError) as error:
        answer = str(getattr(error, "strerror", None) or error)
    except MemoryError:
        answer = f"reading it takes more than the limit of {int(memory) // 1_000_000:,} MB of memory"
    json.dump(answer, sys.stdout)


def _limit(seconds: int, memory: int) -> None:
    if sys.platform == "win32":
        return
    import resource

    os.nice(5)
    for kind, most in ((resource.RLIMIT_CPU, seconds), (resource.RLIMIT_AS, memory), (resource.RLIMIT_CORE, 0)):
        with suppress(ValueError, OSError):  # a lower limit is in force already
            resource.setrlimit(kind, (most, resource.getrlimit(kind)[1]))
