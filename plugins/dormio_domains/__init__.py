"""Puts each `Domain` to work: its prompt text, profile, onboarding and monitors."""

from dormio import Command, Host, hookimpl
from dormio_domains.command import domains
from dormio_domains.monitors import Monitors, ThresholdCrossed
from dormio_domains.profiles import ValidProfiles
from dormio_domains.prompts import DomainPrompts, Settings
from dormio_domains.status import Domains, DomainStatus
from dormio_server import StatusSection

__all__ = ["DomainStatus", "Domains", "ThresholdCrossed"]


@hookimpl
def dormio_preparers(host: Host[Settings]) -> list[DomainPrompts]:
    return [DomainPrompts(host)]


@hookimpl
def dormio_services(host: Host[Settings]) -> list[Monitors]:
    return [Monitors(host)]


@hookimpl
def dormio_filters(host: Host[Settings]) -> list[ValidProfiles]:
    return [ValidProfiles(host.memory)]


@hookimpl
def dormio_commands() -> list[Command]:
    return [Command("domains", domains)]


@hookimpl
def dormio_status_sections(host: Host[Settings]) -> list[StatusSection]:
    return [StatusSection("domains", lambda scope: Domains(host.memory).status(scope))]
