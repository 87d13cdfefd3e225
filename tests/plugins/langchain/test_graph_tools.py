from typing import Annotated

import pytest
from langchain.tools import InjectedState, ToolRuntime
from langchain_core.tools import tool

from dormio import Agent, PluginError


@tool
def whoami(runtime: ToolRuntime[dict]) -> str:
    """Say who is asking."""
    return runtime.context["user"]


@tool
async def count(state: Annotated[dict, InjectedState]) -> int:
    """Count the messages."""
    return len(state["messages"])


@pytest.mark.parametrize(("given", "needs"), [(whoami, "ToolRuntime"), (count, "InjectedState")])
def test_a_tool_that_needs_a_graph_is_refused_when_it_is_registered(given, needs):
    with pytest.raises(PluginError, match=f'"{given.name}": Dormio has no {needs} .* Scope or ToolCall'):
        Agent(tools=[given])
