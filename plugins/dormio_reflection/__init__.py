"""Opt-in second thoughts: a critic before a risky reply goes out, and insights after it."""

from dormio import Host, hookimpl
from dormio_reflection.critic import Critic
from dormio_reflection.insights import Insights
from dormio_reflection.settings import Settings

__all__: list[str] = []


@hookimpl
def dormio_detectors(host: Host[Settings]) -> list[Critic]:
    return [Critic(host)]


@hookimpl
def dormio_extractors(host: Host[Settings]) -> list[Insights]:
    return [Insights(host)]
