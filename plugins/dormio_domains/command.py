"""`dormio domains`."""

from dataclasses import asdict

from dormio import Memory
from dormio.cli import LOCAL_SCOPE, JsonOption, ScopeOption, StoreOption, plain, print_json
from dormio_domains.status import Domains


async def domains(store: StoreOption = None, scope: ScopeOption = LOCAL_SCOPE, as_json: JsonOption = False) -> None:
    """Show each domain's profile of a scope, and what is still missing."""
    async with Memory.open(store) as memory:
        statuses = list((await Domains(memory).status(scope)).values())
    if as_json:
        print_json([asdict(status) | {"complete": status.complete} for status in statuses])
        return
    for status in statuses:
        missing = dict.fromkeys((*status.missing_fields, *status.missing_labels, *status.questions))
        print(f"{status.domain}: {'missing ' + ', '.join(missing) if missing else 'complete'}")
        for name, value in status.profile.items():
            print(plain(f"  {name}: {value}"))
    if not statuses:
        print("No enabled domain has a profile, required labels or onboarding.")
