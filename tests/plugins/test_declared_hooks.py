"""What a front end would refuse at its start shows in a plugin's admission test."""

import socket

import pytest
from fastapi import APIRouter

from dormio import PluginError
from dormio.testing import assert_admitted, plugin
from dormio_doctor import Check
from dormio_mcp_server import McpTool

taken = APIRouter()


@taken.get("/memories/status")
async def status() -> None: ...


async def remember(call, text: str): ...


async def dial(call, line: socket.socket): ...


@pytest.mark.parametrize(
    ("provides", "fault"),
    [
        ({"routes": [taken]}, "/api/v1/memories/status is taken"),
        ({"routes": ["/bees"]}, "not an APIRouter"),
        ({"screens": ["bees"]}, "not a Screen"),
        ({"mcp_tools": [McpTool(remember)]}, '"remember" is taken'),
        ({"mcp_tools": [McpTool(dial)]}, '"dial" cannot be described'),
        ({"checks": [Check("workers", status)]}, '"check.workers" .* is taken'),
    ],
)
def test_a_clash_or_a_broken_object_is_refused(provides, fault):
    with pytest.raises(PluginError, match=fault):
        assert_admitted(plugin("bees", **provides))
