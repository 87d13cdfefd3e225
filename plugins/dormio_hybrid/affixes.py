"""Words that the analyser leaves inside others. Only the index in memory has them, so the stored one is unchanged."""

import re
from collections.abc import Iterable

from dormio.text import terms

_HUMP = re.compile(r"(?<=[a-z])(?=[A-Z][a-z])")
_JOINED = re.compile(r"\b[A-Za-z]{1,40}[a-z][A-Z][a-z][A-Za-z]{0,60}\b")
_WITH_SYMBOL = re.compile(r"(?<![\w+#])[A-Za-z](?:#|\+\+)(?![\w+#])")
_AFFIXED = (
    re.compile(r"(\w{3,})'\w+"),  # a Turkish ending: Ankara'da
    re.compile(r"[وف]?(?:[بك]?ال|لل)(\w{2,})"),  # the Arabic article, after any conjunction or preposition
    re.compile(r"[ובכלמשה](\w{3,})"),  # one Hebrew prefix
    re.compile(r"[ובכלמש][בלמה](\w{3,})"),  # or two
)


def inner_terms(text: str, own: Iterable[str]) -> list[str]:
    """The terms inside a text's `own`: "invoice" in "parseInvoiceDate", and "Ankara" in "Ankara'da"."""
    parts = terms(" ".join(_HUMP.sub(" ", word) for word in _JOINED.findall(text))) if _HUMP.search(text) else []
    bare = (form for term in own if "'" in term or not term.isascii() for form in bare_forms(term))
    return list(dict.fromkeys((*parts, *bare, *with_symbols(text))))


def bare_forms(term: str) -> list[str]:
    return [form for affixed in _AFFIXED if (match := affixed.fullmatch(term)) for form in terms(match[1])]


def with_symbols(text: str) -> list[str]:
    """Such as "c#" and "c++", which the analyser reads as "c"."""
    return [word.lower() for word in _WITH_SYMBOL.findall(text)] if "#" in text or "++" in text else []
