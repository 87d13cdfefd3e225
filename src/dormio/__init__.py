"""Dormio: a framework for AI agents that remember."""

from typing import TYPE_CHECKING, Any

from dormio import events
from dormio.config import Settings, environment
from dormio.domain import Contribution, Domain, Monitor, Preference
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
from dormio.events import Event, Finding, Pause, Reply
from dormio.hookspecs import hookimpl
from dormio.host import Host
from dormio.memory import Memory
from dormio.messages import to_records
from dormio.models import ModelCall
from dormio.proposals import Proposal, vet
from dormio.protocols import Command, Draft, Embedder, Exchange, Middleware, Policy, Portion, Search, Step
from dormio.records import LAYERS, Changes, Committed, Edge, Hit, Layer, Query, Reason, Record, as_time, stable_id
from dormio.registry import installed
from dormio.schemas import conform
from dormio.scope import Scope
from dormio.sleep import PhaseReport, Sleep, SleepReport
from dormio.state import SYSTEM
from dormio.store import Batch, Entry, Fence, Head, Match, Passage, StateStore, Store, Vectors
from dormio.tools import Tool, ToolCall, ToolResult, tool
from dormio.turn import Part, Persona, Prompt, Turn

if TYPE_CHECKING:
    from dormio.agent import Agent

__all__ = [
    "LAYERS",
    "SYSTEM",
    "Agent",
    "Batch",
    "Changes",
    "Command",
    "Committed",
    "ConfigError",
    "ConflictError",
    "Contribution",
    "Domain",
    "DormioError",
    "Draft",
    "Edge",
    "Embedder",
    "Entry",
    "ErasedError",
    "Event",
    "Exchange",
    "Fence",
    "Finding",
    "Head",
    "Hit",
    "Host",
    "InputError",
    "Layer",
    "Match",
    "Memory",
    "Middleware",
    "ModelCall",
    "ModelError",
    "Monitor",
    "NotFoundError",
    "Part",
    "Passage",
    "Pause",
    "PauseError",
    "Persona",
    "PhaseReport",
    "PluginError",
    "Policy",
    "Portion",
    "Preference",
    "Prompt",
    "Proposal",
    "Query",
    "Reason",
    "Record",
    "Reply",
    "Scope",
    "ScopeError",
    "Search",
    "Settings",
    "Sleep",
    "SleepReport",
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
    "stable_id",
    "to_records",
    "tool",
    "vet",
]


def __getattr__(name: str) -> Any:
    if name == "Agent":  # imported on demand, so that `Memory` alone never loads LangGraph
        from dormio.agent import Agent

        return Agent
    raise AttributeError(f"module 'dormio' has no attribute {name!r}")
