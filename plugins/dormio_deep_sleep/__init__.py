"""Deep Sleep: the built-in phases, the history of runs, and undo."""

from __future__ import annotations

from pathlib import Path

from dormio import Command, Host, Middleware, hookimpl
from dormio_console import Screen
from dormio_deep_sleep.entities import EntityLinks
from dormio_deep_sleep.history import History
from dormio_deep_sleep.importance import DecayImportance, PruneOrphans, Strengthen, WorkingTtl
from dormio_deep_sleep.links import Cooccurrence, PendingEdges, SyntheticLinks
from dormio_deep_sleep.merge import Merge
from dormio_deep_sleep.phase import BuiltIn, Forgotten
from dormio_deep_sleep.report import Run, Undone
from dormio_deep_sleep.risk import TagRisk
from dormio_deep_sleep.runs import Runs
from dormio_deep_sleep.settings import Settings
from dormio_deep_sleep.soul import SoulCorrections
from dormio_deep_sleep.summaries import CurrentSummaries, EpisodicSummary, MetaNodes
from dormio_deep_sleep.topics import TopicLinks
from dormio_deep_sleep.usage import Usage
from dormio_deep_sleep.vital import VitalFacts

__all__ = ["Run", "Runs", "Undone"]

# What changes the records comes before what builds on them, so that one run leaves nothing for a second.
_ROSTER = (
    WorkingTtl,
    SoulCorrections,
    EntityLinks,
    PendingEdges,
    Merge,
    Strengthen,
    Cooccurrence,
    SyntheticLinks,
    TopicLinks,
    TagRisk,
    MetaNodes,
    EpisodicSummary,
    DecayImportance,
    PruneOrphans,
)


@hookimpl
def dormio_phases(host: Host[Settings]) -> list[BuiltIn]:
    return [phase(host) for phase in _ROSTER]


@hookimpl
def dormio_middleware(host: Host[Settings]) -> list[Middleware]:
    return [History(host)]


@hookimpl
def dormio_observers(host: Host[Settings]) -> list[object]:
    return [History(host), Forgotten(host), Usage(host)]


@hookimpl
def dormio_retrievers(host: Host[Settings]) -> list[CurrentSummaries | VitalFacts]:
    return [CurrentSummaries(host), VitalFacts(host)]


@hookimpl
def dormio_commands() -> list[Command]:
    from dormio_deep_sleep.command import sleep

    return [Command("sleep", sleep)]


@hookimpl
def dormio_routes() -> list[object]:
    from dormio_deep_sleep.routes import router

    return [router]


@hookimpl
def dormio_screens() -> list[Screen]:
    folder = Path(__file__).with_name("screen")
    return [Screen("sleep", "Sleep", folder, icon="moon", group="Memory", order=40)]
