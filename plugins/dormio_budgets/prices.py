"""What a call costs: by the configured prices, or else by the table that genai-prices ships."""

import ipaddress
import re
from collections.abc import Mapping
from urllib.parse import urlsplit

from dormio import Host, ModelCall, Scope, events
from dormio_budgets.settings import Price, Settings

# No one can run these themselves, so a server of one's own that answers to such a name passes the call on.
_CLOSED = re.compile(r"(.*/)?(gpt-(?!oss)|chatgpt|o\d|claude|gemini|grok)")
_LOCAL_DOMAINS = (".localhost", ".local", ".internal", ".lan", ".svc")


def cost_of(usage: events.Usage, prices: Mapping[str, Price], call: ModelCall | None = None) -> float | None:
    """US dollars, or None when the model has no known price. `call` tells where the model runs."""
    read, written = usage.cache_read_tokens, usage.cache_write_tokens
    total = max(usage.input_tokens, read + written)
    if price := prices.get(usage.model):
        cached = ((read, price.cache_read), (written, price.cache_write))
        dollars = (total - read - written) * price.input + usage.output_tokens * price.output
        return (dollars + sum(count * (price.input if rate is None else rate) for count, rate in cached)) / 1e6
    if call and call.provider == "ollama":
        return None if usage.model.endswith("cloud") else 0.0
    if call and call.provider == "openai" and _is_on_own_server(call) and not _CLOSED.match(usage.model):
        return None

    import genai_prices

    counts = genai_prices.Usage(
        input_tokens=total, output_tokens=usage.output_tokens, cache_read_tokens=read, cache_write_tokens=written
    )
    try:
        return float(genai_prices.calc_price(counts, usage.model.removeprefix("models/")).total_price)
    except (LookupError, ValueError):
        return None


def unpriced_models(host: Host[Settings], scope: Scope) -> list[str]:
    """The chat models of this scope and those below it that have no price. A money budget refuses all their calls."""
    names = set()
    for each in (scope, *map(Scope, filter(scope.covers, host.config.tenants))):
        if (model := host.model(each)) is not None:
            call = ModelCall(model, [], each, "reply")
            if cost_of(events.Usage(call.model_name, call.purpose, 1, 1), host.settings_for(each).prices, call) is None:
                names.add(call.model_name)
    return sorted(names)


def _is_on_own_server(call: ModelCall) -> bool:
    host = urlsplit(getattr(call.model, "openai_api_base", None) or "").hostname
    if host is None:
        return False
    try:
        return not ipaddress.ip_address(host).is_global
    except ValueError:
        return "." not in host or host.endswith(_LOCAL_DOMAINS)
