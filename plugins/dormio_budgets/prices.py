"""What a call costs: by the configured prices, or else by the table that genai-prices ships."""

from collections.abc import Mapping

from dormio import events
from dormio_budgets.settings import Price


def cost_of(usage: events.Usage, prices: Mapping[str, Price]) -> float | None:
    """US dollars, or None when the model has no known price."""
    read, written = usage.cache_read_tokens, usage.cache_write_tokens
    total = max(usage.input_tokens, read + written)
    if price := prices.get(usage.model):
        cached = ((read, price.cache_read), (written, price.cache_write))
        dollars = (total - read - written) * price.input + usage.output_tokens * price.output
        return (dollars + sum(count * (price.input if rate is None else rate) for count, rate in cached)) / 1e6

    import genai_prices

    counts = genai_prices.Usage(
        input_tokens=total, output_tokens=usage.output_tokens, cache_read_tokens=read, cache_write_tokens=written
    )
    try:
        return float(genai_prices.calc_price(counts, usage.model.removeprefix("models/")).total_price)
    except (LookupError, ValueError):
        return None
