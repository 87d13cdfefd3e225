"""Find email addresses, phone numbers, IBANs and national ids. Libraries judge what is a real one."""

from __future__ import annotations

import re
from collections.abc import Callable, Sequence
from typing import Any, Literal

from dormio import ConfigError

Kind = Literal["email", "phone", "iban", "national_id"]

# Where python-stdnum's own `personalid` names none, or not the one that people quote.
_IDS = {
    "AU": ("tfn",),
    "BR": ("cpf",),
    "CA": ("sin",),
    "CH": ("ssn",),
    "CN": ("ric",),
    "DE": ("idnr",),
    "ES": ("dni", "nie"),
    "FR": ("nir",),
    "GB": ("nhs",),
    "IE": ("pps",),
    "IN": ("aadhaar", "pan"),
    "IT": ("codicefiscale",),
    "NL": ("bsn",),
    "PL": ("pesel",),
    "PT": ("cc", "nif"),
    "US": ("ssn", "itin"),
    "ZA": ("idnr",),
}
_EMAIL = re.compile(r"(?<![\w.+%'-])[\w.+%'-]{1,64}@(?:[\w-]{1,63}\.){1,8}[^\W\d_]{2,24}\b")
_IBAN = re.compile(r"(?i)\b[A-Z]{2}\d\d(?:[ \u00a0-]?[A-Z\d]){11,30}")
_ID = re.compile(r"(?<![\w./+-])(?=[A-Z]{0,6}\d)[A-Z\d]{1,20}(?:[ ./+-][A-Z\d]{1,12}\b){0,7}(?![\w-])")
# One in ten bare numbers has a right check digit, so such a number must be named as an id, or laid out as one.
_NAMED_AS_ID = re.compile(
    r"(?i)(?:\bid\b|identi|social|national|insurance|\btax|steuer|s[ée]cu|personn|fødsel"
    r"|\b(?:ssn|sin|itin|tfn|cpf|cpr|nhs|nif|nir|bsn|pesel|aadhaar)\b|身份证)\D{0,30}\Z"
)
_BOUNDARY = re.compile(r"(?<=\w)\b")
MIN_DIGITS = 4
MIN_ID_LENGTH = 8


class PersonalData:
    """`regions` are the countries whose national ids, and whose phone numbers without a `+`, are looked for."""

    def __init__(self, kinds: Sequence[Kind], regions: Sequence[str]) -> None:
        try:
            import phonenumbers
            from stdnum import iban
        except ImportError:
            raise ConfigError('"personal" needs more packages: pip install "dormio[personal]"') from None
        if unknown := [region for region in regions if region not in phonenumbers.SUPPORTED_REGIONS]:
            raise ConfigError(f'"{unknown[0]}" is no region; give a code such as "US" or "DE"')
        self._kinds, self._regions = kinds, regions
        self._is_iban = iban.is_valid
        self._ids = [each for region in regions for each in _schemes(region)] if "national_id" in kinds else []
        if "national_id" in kinds and not self._ids:
            raise ConfigError('no national id is known for the "regions" given; add yours under "patterns"')

    def accounts(self, text: str) -> str:
        """These go before the credentials, since a part of an IBAN can pass for a card's number."""
        if "iban" not in self._kinds:
            return text
        return _replaced(text, _IBAN, "IBAN", lambda number, before: self._is_iban(number))

    def others(self, text: str) -> str:
        if "email" in self._kinds and "@" in text:
            text = _EMAIL.sub("[redacted email]", text)
        if sum(map(str.isdigit, text)) < MIN_DIGITS:
            return text
        if self._ids:
            text = _replaced(text, _ID, "national id", self._is_id)
        return self._without_phones(text) if "phone" in self._kinds else text

    def _is_id(self, number: str, before: str) -> bool:
        is_telling = any(map(str.isalpha, number)) or bool(_NAMED_AS_ID.search(before))
        valid = (scheme for scheme in self._ids if len(number) >= MIN_ID_LENGTH and scheme.is_valid(number))
        return any(is_telling or _is_in_its_layout(number, scheme) for scheme in valid)

    def _without_phones(self, text: str) -> str:
        from phonenumbers import PhoneNumberMatcher

        for region in self._regions or ["ZZ"]:  # the unknown region, which has only numbers with a "+"
            for match in reversed(list(PhoneNumberMatcher(text, region, max_tries=len(text)))):
                text = f"{text[: match.start]}[redacted phone]{text[match.end :]}"
        return text


def _replaced(text: str, pattern: re.Pattern[str], kind: str, is_real: Callable[[str, str], bool]) -> str:
    """A pattern may run on into the next word or number, so each shorter reading of its match is tried too."""
    kept, position, start = [], 0, 0
    while match := pattern.search(text, start):
        start, before = match.start() + 1, text[max(0, match.start() - 50) : match.start()]
        ends = [each.start() for each in _BOUNDARY.finditer(text, match.start(), match.end() + 1)]
        if end := next(
            (e for e in reversed(ends) if e <= match.end() and is_real(text[match.start() : e], before)), None
        ):
            kept += [text[position : match.start()], f"[redacted {kind}]"]
            position = start = end
    return "".join([*kept, text[position:]])


def _is_in_its_layout(number: str, scheme: Any) -> bool:
    return not number.isdigit() and hasattr(scheme, "format") and scheme.format(number) == number


def _schemes(region: str) -> list[Any]:
    from stdnum.util import get_cc_module

    modules = (get_cc_module(region, name) for name in _IDS.get(region, ("personalid",)))
    return [module for module in modules if module]
