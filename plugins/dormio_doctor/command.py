"""Runs the checks in order, and prints what they found."""

import logging
from collections import Counter
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import replace
from pathlib import Path
from typing import Annotated

import typer

from dormio import DormioError, Memory, PluginError, installed
from dormio.cli import JsonOption, StoreOption, plain, print_json
from dormio_doctor.checks import run_checks
from dormio_doctor.models import check_embedder, check_models
from dormio_doctor.results import NO_STORE, Result, masked
from dormio_doctor.safety import check_files, check_settings
from dormio_doctor.stores import check_store, check_vectors

CHECKS = ("config", "plugins", "store", "embedder", "model", "vectors", "safety")
"""The doctor's own. Those of plugins stand before the last."""
_SERVED = ("budgets", "traces")
"""Plugins that `dormio serve` enables by itself."""


async def doctor(
    live: Annotated[
        bool, typer.Option("--live", help="Also call the model and the embedder, which may cost money or download.")
    ] = False,
    store: StoreOption = None,
    as_json: JsonOption = False,
) -> None:
    """Check the settings, plugins, store, models and workers. It changes nothing."""
    results = await _examine(store, live)
    reached = {result.check for result in results}
    why = NO_STORE if "store" in reached else "it needs settings and plugins that load"
    results += [Result(check, "skipped", why) for check in CHECKS if check not in reached]
    results = [
        replace(result, message=masked(result.message), fix=result.fix and masked(result.fix)) for result in results
    ]
    order = [*CHECKS[:-1], *(result.check for result in results if result.check not in CHECKS), CHECKS[-1]]
    results.sort(key=lambda result: order.index(result.check))
    counts = Counter(result.status for result in results)
    if as_json:
        print_json({"ok": not counts["problem"], "checks": results})
    else:
        for result in results:
            print(plain(f"{result.status:8} {result.check:9} {result.message}"))
            if result.fix:
                print(plain(f"{'':18} Fix: {result.fix}"))
        print(f"\nProblems: {counts['problem']}. Warnings: {counts['warning']}.")
    raise typer.Exit(1 if counts["problem"] else 0)


async def _examine(store: str | None, live: bool) -> list[Result]:
    from dormio import Agent

    try:
        with _unlogged():
            memory = Agent(store=store).memory  # an agent checks more settings than a memory does
    except PluginError as error:
        fix = 'correct its table under [plugins], or install what it lacks; to do without it, name it in "disable"'
        return [Result("config", "ok", _sources()), Result("plugins", "problem", str(error), fix), *check_files()]
    except DormioError as error:
        fix = "correct it in dormio.toml, .env or the DORMIO_* variables; install any plugin that they name"
        return [Result("config", "problem", str(error), fix), *check_files()]

    embedder, embedder_name = await check_embedder(memory, live)
    stored, is_readable = await check_store(memory)
    results = [
        Result("config", "ok", _sources()),
        *_check_plugins(memory),
        stored,
        embedder,
        *await check_models(memory, live),
        *([await check_vectors(memory, embedder_name)] if is_readable else ()),
        *check_files(),
        *check_settings(memory),
        *await run_checks(memory, live, is_readable),
    ]
    if all(result.check != "safety" for result in results):
        results.append(Result("safety", "ok", "no unsafe setting was found"))
    return results


@contextmanager
def _unlogged() -> Iterator[None]:
    """What an agent would log about its settings is in the report already."""
    logging.disable(logging.WARNING)
    try:
        yield
    finally:
        logging.disable(logging.NOTSET)


def _sources() -> str:
    files = [name for name in ("dormio.toml", ".env") if Path(name).is_file()]
    return f"read {' and '.join(files)}" if files else "no dormio.toml here; the defaults and DORMIO_* variables apply"


def _check_plugins(memory: Memory) -> list[Result]:
    fix = 'correct that plugin, or name it in "disable"'
    results = [Result("plugins", "problem", str(fault), fix) for fault in memory.registry.declared_faults()]
    results = results or [Result("plugins", "ok", f"{len(memory.registry.plugins)} are enabled and admitted")]
    settings = memory.settings
    configured = {name for each in (settings, *map(settings.for_scope, settings.tenants)) for name in each.plugins}
    for name, points in sorted(installed().items()):
        packages = [point.dist.name if point.dist else point.module for point in points]
        if len(points) > 1:
            message = f'{" and ".join(packages)} each offer a plugin named "{name}"'
            results.append(Result("plugins", "warning", message, "uninstall or rename all but one"))
        elif name in memory.registry.plugins:
            continue
        elif name in configured:
            results.append(_unused_table(name, name in settings.disable))
        elif packages != ["dormio"] and name not in settings.disable:
            message = f'"{name}" is installed and not enabled'
            results.append(Result("plugins", "note", message, 'to use it, name it in "enable"'))
    return results


def _unused_table(name: str, is_disabled: bool) -> Result:
    step = f'take "{name}" out of "disable"' if is_disabled else f'name "{name}" in "enable"'
    where = " outside `dormio serve`" if name in _SERVED and not is_disabled else ""
    message = f"[plugins.{name}] has no effect{where}, since that plugin is not enabled"
    return Result("plugins", "warning", message, f"{step}, or remove the table")
