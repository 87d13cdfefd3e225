"""Words that stand inside others: "invoice" in "parseInvoiceDate", and "Ankara" in "Ankara'da"."""

import re

from dormio.text.analyser import terms

_HUMP = re.compile(r"(?=[A-Z])(?:(?<=[A-Za-z][a-z])|(?<=[A-Za-z0-9][A-Z0-9])(?=.[a-z]{2}))")
# Anything longer is a key or a hash.
_NAME = re.compile(r"(?<![A-Za-z0-9])[A-Za-z0-9]{4,64}(?![A-Za-z0-9])")
_AFFIXED = (
    re.compile(r"(\w{3,})'\w+"),  # a Turkish ending: Ankara'da
    re.compile(r"[وف]?(?:[بك]?ال|لل)(\w{2,})"),  # the Arabic article, after any conjunction or preposition
    re.compile(r"(?:[وف][بكل]?|[بكل])(?!ال|ل)(\w{3,})"),  # or those alone
    re.compile(r"[ובכלמשה](\w{3,})"),  # one Hebrew prefix
    re.compile(r"[ובכלמש][בלמה](\w{3,})"),  # or two
)


def with_inner_terms(text: str) -> list[str]:
    """A text's terms, followed by those that stand inside them."""
    own = terms(text)
    bare = (form for term in own if "'" in term or not term.isascii() for form in bare_forms(term))
    return [*own, *dict.fromkeys((*(term for _, parts in compounds(text) for term in parts), *bare))]


def compounds(text: str) -> list[tuple[str, list[str]]]:
    """Each word that is joined by its capitals, with the terms of its parts."""
    names = _NAME.findall(text) if _HUMP.search(text) else ()
    return [(name, terms(parted)) for name in names if (parted := _HUMP.sub(" ", name)) != name]


def bare_forms(term: str) -> list[str]:
    """What a term may be without its prefix or ending."""
    return [form for affixed in _AFFIXED if (match := affixed.fullmatch(term)) for form in terms(match[1])]
