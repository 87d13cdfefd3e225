"""`dormio sleep`."""

from __future__ import annotations

from typing import Annotated

import typer

from dormio import InputError, Memory
from dormio.cli import LOCAL_SCOPE, JsonOption, ScopeOption, StoreOption, plain, print_json
from dormio_deep_sleep.report import PhaseRun, Run
from dormio_deep_sleep.runs import Runs


async def sleep(
    dry_run: Annotated[bool, typer.Option("--dry-run", help="Show the changes and make none.")] = False,
    nap: Annotated[bool, typer.Option("--nap", help="Run only the quick phases, on what is new.")] = False,
    phase: Annotated[list[str] | None, typer.Option("--phase", help="Run only this phase; may be repeated.")] = None,
    below: Annotated[bool, typer.Option("--below", help="Also each scope below this one.")] = False,
    history: Annotated[bool, typer.Option("--history", help="List past runs.")] = False,
    show: Annotated[str | None, typer.Option("--show", metavar="RUN", help="Show a past run's changes.")] = None,
    undo: Annotated[str | None, typer.Option("--undo", metavar="RUN", help="Reverse a past run.")] = None,
    store: StoreOption = None,
    scope: ScopeOption = LOCAL_SCOPE,
    as_json: JsonOption = False,
) -> None:
    """Tidy a scope's memory: link, merge, summarise, and let unused facts fade."""
    if sum([dry_run or nap or below or bool(phase), history, show is not None, undo is not None]) > 1:
        raise InputError("--history, --show and --undo each stand alone, without --dry-run, --nap, --below or --phase")
    async with Memory.open(store) as memory:
        runs = Runs(memory)
        if history:
            past = await runs.list(scope)
            print_json(past) if as_json else print("\n".join(map(_heading, past)) or "No runs yet.")
        elif undo is not None:
            undone = await runs.undo(scope, undo)
            kept = f"; kept {undone.kept} that were edited or forgotten since" if undone.kept else ""
            print_json(undone) if as_json else print(f"Reversed {_changes(undone.reverted)}{kept}.")
        elif show is not None:
            (print_json if as_json else _print)(await runs.get(scope, show))
        else:
            others = [each for each in await memory.scopes(scope) if each != scope]
            done = []
            for each in [scope, *others] if below else [scope]:
                report = await memory.sleep(each, dry_run=dry_run, nap=nap, phases=phase or None)
                done.append(await runs.describe(report, max_changes=None if as_json or dry_run else 5))
                if not as_json:
                    print(plain(f"{each}\n") * below, end="")
                    _print(done[-1])
            if as_json:
                print_json(done if below else done[0])
            elif others and not below:
                print(
                    f"This leaves out {len(others):,} scope{'s' * (len(others) != 1)} below it; --below includes them."
                )
            if any(each.error for run in done for each in run.phases):
                raise typer.Exit(1)


def _print(run: Run) -> None:
    for phase in (phase for phase in run.phases if phase.counts or phase.error):
        print(plain(f"{phase.name:24}{phase.seconds:7.2f} s  {_outcome(phase)}"))
        if phase.about:
            print(plain(f"  {phase.about}"))
        for change in phase.changes:
            print(plain(f"    {change.description}"))
        if (more := sum(phase.counts.values()) - len(phase.changes)) > 0:
            print(f"    and {more} more")
    if run.dry_run:
        print(f"Dry run: {_changes(_total(run))} would be made.")
    else:
        print(_heading(run))
        if _total(run) and not run.undone_at:
            print(f"See them all with --show {run.run}, or reverse them with --undo {run.run}.")


def _outcome(phase: PhaseRun) -> str:
    if phase.error:
        return f"failed: {phase.error}"
    counts = ", ".join(f"{count} {action}" for action, count in phase.counts.items())
    return f"{counts} ({phase.reason})" if counts and phase.reason else counts


def _heading(run: Run) -> str:
    notes = [f"{phase.name} failed" for phase in run.phases if phase.error] + ["undone"] * bool(run.undone_at)
    outcome = ", ".join([_changes(_total(run)), *notes])
    return f"{'Nap' if run.nap else 'Run'} {run.run} at {run.at:%Y-%m-%d %H:%M} UTC: {outcome}."


def _total(run: Run) -> int:
    return sum(count for phase in run.phases for count in phase.counts.values())


def _changes(count: int) -> str:
    return f"{count} change{'s' * (count != 1)}"
