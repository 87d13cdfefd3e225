"""Dormio: a framework for AI agents that remember."""

from typing import TYPE_CHECKING, Any

from dormio import events
from dormio.contracts import vocabulary
from dormio.contracts.batches import BatchExtractor
from dormio.contracts.domain import Contribution, Domain, Monitor, Preference
from dormio.contracts.forgetting import Forgetting
from dormio.contracts.hooks import Hook, Provided, hookimpl
from dormio.contracts.model_call import ModelCall
from dormio.contracts.protocols import (
    Approver,
    Command,
    ContextStrategy,
    Detector,
    Draft,
    Embedder,
    Exchange,
    Extractor,
    Filter,
    Forgetter,
    Importer,
    Middleware,
    Observer,
    Opener,
    Phase,
    Policy,
    Portion,
    Preparer,
    Retriever,
    Search,
    Service,
    Step,
)
from dormio.contracts.records import (
    LAYERS,
    Briefing,
    Changes,
    Committed,
    Edge,
    Excerpt,
    Forgotten,
    Hit,
    Layer,
    Query,
    Reason,
    Record,
    stable_id,
)
from dormio.contracts.schemas import conform
from dormio.contracts.scope import Scope
from dormio.contracts.settings import Settings, environment
from dormio.contracts.sleep import PhaseReport, Sleep, SleepReport
from dormio.contracts.store import Batch, Entry, Fence, Head, Match, Passage, StateStore, Store, Vectors
from dormio.contracts.times import as_time, zone_named
from dormio.contracts.tools import Tool, ToolCall, ToolResult, tool
from dormio.contracts.turn import Part, Persona, Prompt, Turn
from dormio.errors import (
    ConfigError,
    ConflictError,
    DormioError,
    ErasedError,
    InputError,
    ModelError,
    NotFoundError,
    PauseError,
    PluginError,
    ScopeError,
    StoreError,
)
from dormio.events import Event, Finding, Findings, Pause, Reply
from dormio.hosting.discovery import installed
from dormio.hosting.host import Host
from dormio.hosting.retrying import retry_conflicts
from dormio.hosting.state import SYSTEM, State
from dormio.memory.facade import Memory
from dormio.memory.messages import to_records
from dormio.memory.vetting import Proposal, vet

if TYPE_CHECKING:
    from dormio.agent.facade import Agent

__all__ = [
    "LAYERS",
    "SYSTEM",
    "Agent",
    "Approver",
    "Batch",
    "BatchExtractor",
    "Briefing",
    "Changes",
    "Command",
    "Committed",
    "ConfigError",
    "ConflictError",
    "ContextStrategy",
    "Contribution",
    "Detector",
    "Domain",
    "DormioError",
    "Draft",
    "Edge",
    "Embedder",
    "Entry",
    "ErasedError",
    "Event",
    "Excerpt",
    "Exchange",
    "Extractor",
    "Fence",
    "Filter",
    "Finding",
    "Findings",
    "Forgetter",
    "Forgetting",
    "Forgotten",
    "Head",
    "Hit",
    "Hook",
    "Host",
    "Importer",
    "InputError",
    "Layer",
    "Match",
    "Memory",
    "Middleware",
    "ModelCall",
    "ModelError",
    "Monitor",
    "NotFoundError",
    "Observer",
    "Opener",
    "Part",
    "Passage",
    "Pause",
    "PauseError",
    "Persona",
    "Phase",
    "PhaseReport",
    "PluginError",
    "Policy",
    "Portion",
    "Preference",
    "Preparer",
    "Prompt",
    "Proposal",
    "Provided",
    "Query",
    "Reason",
    "Record",
    "Reply",
    "Retriever",
    "Scope",
    "ScopeError",
    "Search",
    "Service",
    "Settings",
    "Sleep",
    "SleepReport",
    "State",
    "StateStore",
    "Step",
    "Store",
    "StoreError",
    "Tool",
    "ToolCall",
    "ToolResult",
    "Turn",
    "Vectors",
    "as_time",
    "conform",
    "environment",
    "events",
    "hookimpl",
    "installed",
    "retry_conflicts",
    "stable_id",
    "to_records",
    "tool",
    "vet",
    "vocabulary",
    "zone_named",
]


def __getattr__(name: str) -> Any:
    if name == "Agent":  # imported on demand, so that `Memory` alone never loads LangGraph
        from dormio.agent.facade import Agent

        return Agent
    raise AttributeError(f"module 'dormio' has no attribute {name!r}")
