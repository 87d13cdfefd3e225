"""What a Postgres server is doing."""

import re
from collections import Counter
from importlib.resources import files
from typing import Any

SECONDS = 5
MAX_QUERIES = 20
MAX_QUERY_CHARS = 500
# Postgres cuts long queries, so a literal may lack its closing quote.
_LITERAL = re.compile(r"\b[eE]'(?:[^'\\]|\\.|'')*'?|'(?:[^']|'')*'?|(\$(?:[A-Za-z_]\w*)?\$).*?(?:\1|\Z)", re.DOTALL)


async def activity(url: str, slower_than: float) -> dict[str, Any]:
    import asyncpg

    try:
        connection = await asyncpg.connect(url, timeout=SECONDS, command_timeout=SECONDS, statement_cache_size=0)
    except (OSError, ValueError, asyncpg.PostgresError, asyncpg.InterfaceError) as error:
        # The driver's message may quote the URL.
        raise ConnectionError(f"Postgres cannot be reached: {type(error).__name__}") from None
    try:
        async with connection.transaction(readonly=True):
            sessions = await connection.fetch(files(__package__).joinpath("activity.sql").read_text("utf-8"))
            limit = await connection.fetchval("SHOW max_connections")
    finally:
        await connection.close()
    slow = [s for s in sessions if s["state"] != "idle" and s["seconds"] is not None and s["seconds"] >= slower_than]
    return {
        "connections": Counter(session["state"] or "unknown" for session in sessions),
        "max_connections": int(limit),
        "slow_queries": [
            {**session, "query": _LITERAL.sub("'?'", session["query"])[:MAX_QUERY_CHARS]}
            for session in slow[:MAX_QUERIES]
        ],
    }
