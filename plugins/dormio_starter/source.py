"""Where Dormio comes from. It is not on PyPI, so a requirement by name alone could install a stranger's package."""

import json
import re
from collections.abc import Iterable
from dataclasses import dataclass
from pathlib import Path
from urllib.parse import parse_qs, quote, urlsplit

from importlib_metadata import distribution

from dormio import InputError

_ADVICE = "add --source with the path of a Dormio checkout, or with git+https://HOST/REPOSITORY@COMMIT"


@dataclass(frozen=True)
class Source:
    location: str
    """A URL as pip reads it, with no revision."""
    revision: str = ""
    subdirectory: str = ""
    trimmed: bool = False
    """Whether something that may be a credential was taken out of the URL."""

    @property
    def url(self) -> str:
        return f"{self.location}@{self.revision}" if self.revision else self.location

    @property
    def path(self) -> Path | None:
        """The file or folder, if it is on this machine."""
        from urllib.request import url2pathname

        parts = urlsplit(self.location)
        return Path(url2pathname(parts.path)) if parts.scheme.endswith("file") else None

    @property
    def tree(self) -> Path | None:
        """Dormio's own folder, if it is installed from that as it stands and not from a commit or an archive."""
        path = self.path if self.location.startswith("file:") else None
        return path / self.subdirectory if path and path.is_dir() else None

    def dormio(self, extras: Iterable[str] = ()) -> str:
        listed = ",".join(sorted(extras))
        return self._requirement(f"dormio[{listed}]" if listed else "dormio", self.subdirectory)

    def contrib(self, name: str) -> str:
        if self.location.endswith(".whl") or (self.tree and not (self.tree / "contrib" / name).is_dir()):
            raise InputError(f"dormio-{name} is in Dormio's contrib folder, and {self.url} has none; {_ADVICE}")
        return self._requirement(f"dormio-{name}", f"{self.subdirectory}/contrib/{name}".strip("/"))

    def _requirement(self, name: str, inside: str) -> str:
        return f"{name} @ {self.url}" + (f"#subdirectory={quote(inside)}" if inside else "")


def installed() -> Source:
    """The source that the installer recorded in `direct_url.json`."""
    try:
        recorded = json.loads(distribution("dormio").read_text("direct_url.json") or "")
        url, vcs = recorded["url"], recorded.get("vcs_info")
        url, revision = (f"{vcs['vcs']}+{url}", vcs["commit_id"]) if vcs else (url, "")
    except (ValueError, LookupError, TypeError):
        raise InputError(f"this Dormio has no record of where it was installed from; {_ADVICE}") from None
    return _source(url, revision, recorded.get("subdirectory", ""))


def given(text: str) -> Source:
    """A path, or a URL as pip reads it."""
    if "://" not in text:
        path = Path(text).expanduser().resolve()
        if not path.exists():  # not quoted: it may be a mistyped URL with a password
            raise InputError(f"the source is neither a URL nor a path that exists; {_ADVICE}")
        return _source(path.as_uri(), "", "")
    url, _, fragment = text.strip().partition("#")
    pinned = re.fullmatch(r"(git\+\w+://[^/]*/[^@?]*)@([\w./-]+)", url, re.ASCII)
    url, revision = pinned.groups() if pinned else (url, "")
    return _source(url, revision, parse_qs(fragment).get("subdirectory", [""])[0])


def _source(url: str, revision: str, subdirectory: str) -> Source:
    try:
        parts = urlsplit(url)
        _ = parts.port  # a password with a bare "/" would be read as a port, and then copied
    except ValueError:
        raise InputError(f"the source's URL cannot be read; {_ADVICE}") from None
    if not re.fullmatch(r"(git\+)?(file|https?|ssh|git)", parts.scheme):
        raise InputError(f"pip cannot install from that kind of URL; {_ADVICE}")
    login, _, host = parts.netloc.rpartition("@")
    # SSH needs its user's name. Elsewhere the name itself is often a token.
    user = login.partition(":")[0] if parts.scheme.endswith("ssh") else ""
    address = quote(f"{user}@{host}" if user else host, safe="@:[]%") + quote(parts.path, safe="/:%+")
    source = Source(f"{parts.scheme}://{address}", revision, subdirectory, login != user or bool(parts.query))
    if source.path and not source.path.exists():
        raise InputError(f"Dormio's source, {source.path}, is no longer there; {_ADVICE}")
    if source.tree and not (source.tree / "src/dormio").is_dir():
        raise InputError(f"{source.path} is not a Dormio checkout; {_ADVICE}")
    return source
