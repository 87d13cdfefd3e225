"""A Postgres URL as a host's console prints it, made fit for asyncpg."""

import os
import re
import ssl
from pathlib import Path
from urllib.parse import parse_qsl, urlencode

import certifi

from dormio import StoreError

SCHEME = re.compile(r"\s*postgres(?:ql)?(?:\+\w+)?://", re.IGNORECASE)

_BAD_URL = (
    "the Postgres URL cannot be read; write postgresql://user:password@host:port/database, "
    "and percent-encode any @ / : ? # or % in the password"
)
# Other clients read these from a URL. asyncpg would send them to the server, which would refuse them.
_FOREIGN_OPTIONS = re.compile(
    r"""channel_binding | connect_timeout | fallback_application_name | gssencmode | keepalives\w* | load_balance_hosts
    | sslcompression | sslsni  # libpq
    | connection_limit | max_\w*connection_lifetime | pgbouncer | pool_\w+ | schema | socket_timeout | sslaccept
    | (prepared_)?statement_cache_size  # Prisma, pgx and SQLAlchemy
    | ssl | supa | uselibpqcompat | workaround  # node-postgres, Supabase and Vercel""",
    re.VERBOSE,
)


def clean_url(url: str) -> tuple[str, str]:
    """The URL for asyncpg, and the server's name for messages.

    A password with a bare delimiter in it would be read in part as a host or a database, and then be quoted as one.
    """
    base, _, query = SCHEME.sub("postgresql://", url.strip(), count=1).partition("?")
    authority, slash, database = base.removeprefix("postgresql://").partition("/")
    hosts = authority.rpartition("@")[2]
    ports_are_numbers = re.fullmatch(r"((\[[^\]]*\]|[^:,\[\]]*)(:\d{0,5})?(,|$))*", hosts)
    options = dict(parse_qsl(query))
    stray_at = authority.count("@") > 1 or "@" in database or ("@" in query and "@" not in authority and ":" in hosts)
    if stray_at or "#" in base or not ports_are_numbers or (query and not options):
        raise StoreError(_BAD_URL)
    if options.get("gssencmode") == "require":
        raise StoreError("gssencmode=require cannot be met; encrypt the connection with sslmode=verify-full")
    options |= _tls(options)
    kept = urlencode({name: value for name, value in options.items() if not _FOREIGN_OPTIONS.fullmatch(name)})
    return f"{base}?{kept}" if kept else base, f"Postgres at {hosts or 'the local socket'}{slash}{database}"


def _tls(options: dict[str, str]) -> dict[str, str]:
    """What other clients' TLS options mean, as `sslmode` and `sslrootcert`."""
    mode, roots = options.get("sslmode"), options.get("sslrootcert")
    if mode == "no-verify" or (not mode and options.get("ssl") in ("true", "1", "require")):
        mode = "require"
    if mode != "disable" and (roots == "system" or options.get("sslaccept") == "strict"):
        mode = "verify-full"  # a public authority vouches for anyone, so the name must be checked
    has_own = "PGSSLROOTCERT" in os.environ or Path(os.path.expanduser("~/.postgresql/root.crt")).exists()
    if roots == "system" or (mode == "verify-full" and not (roots or has_own)):
        roots = ssl.get_default_verify_paths().cafile or certifi.where()
    for name in ("sslrootcert", "sslcert", "sslkey") if mode not in (None, "disable", "allow", "prefer") else ():
        if (path := roots if name == "sslrootcert" else options.get(name)) and not Path(path).is_file():
            raise StoreError(f"TLS cannot be set up: the file that {name} names in the Postgres URL does not exist")
    return {name: value for name, value in (("sslmode", mode), ("sslrootcert", roots)) if value}
