"""`dormio forget --about`: a preview, and then only what is confirmed."""

import shlex
import sys
from collections.abc import Sequence

import typer

from dormio import Memory, Record
from dormio.cli import print_json
from dormio_commands.showing import counted, say, show


async def forget_topic(memory: Memory, scope: str, topic: str, ids: list[str], as_json: bool) -> None:
    if not ids:
        found = await memory.forget_about(scope, topic, dry_run=True)
        if as_json:
            print_json(found)
            return
        show_group("Surely about it. A message loses only its sentences on the topic:", found.sure)
        show_group("Goes with those:", found.along)
        show_group("May be about it, and stays unless you name it:", found.doubtful)
        ids, question = [record.id for record in found.sure], f"Forget {counted(len(found.sure), 'record')} for good?"
        if not (ids and sys.stdin.isatty() and typer.confirm(question, err=True)):
            how = f"Nothing was forgotten. To forget, run this again with the ids: --about {shlex.quote(topic)} "
            say(how + (" ".join(ids) or "ID...") if ids or found.doubtful else "Nothing is stored about that.")
            return
    done = await memory.forget_about(scope, topic, ids=ids)
    if as_json:
        print_json({"forgotten": done.forgotten})
    else:
        say(f"Deleted or cut {counted(len(done.forgotten), 'record')}.")


def show_group(heading: str, records: Sequence[Record]) -> None:
    if records:
        say(heading)
    for record in records:
        show(record)
