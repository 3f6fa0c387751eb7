"""Units of measurement, which tell a row of units from a row of stray words."""

import re

from clearwood.io.types.numbers import UNIT

_SYMBOL = (
    r"[pnµμumcdhkMGT]?(?:m|g|s|[lL]|mol|Hz|N|Pa|bar|J|Wh?|V|Ah?|Ω|K|B|t|cal|eV|rad)"
    r"|[°º][CFK]?|[CFhd‰]|pp[mb]|dB|mmHg|I?U|[kM]?" + UNIT
)
_NAME = (
    "(?:milli|centi|kilo)?(?:met(?:er|re)|gram|lit(?:er|re)|second)|sec|min|minute|hr|hour|day"
    "|week|month|yr|year|in|inch(?:es)?|ft|feet|yd|mi|mile|mph|kph|knot|kg|km|lb|pound|oz|ton(?:ne)?"
    "|gal|psi|hp|rpm|bpm|mpg|cc|ha|acre|sq ?(?:ft|m)|deg(?:ree)? ?[cf]?|celsius|fahrenheit"
    "|percent|pct|dollar|euro|thousand|million|count|pc|piece|unit|point|person"
)
_FACTOR = re.compile(rf"(?:{_SYMBOL}|(?i:(?:{_NAME})s?))(?:\^?-?[1-4]|[²³])?\.?")


def is_unit(text: str) -> bool:
    """Such as cm, km/h, kg m-3 and years. Any word in brackets is taken for one."""
    if re.fullmatch(r"\(.+\)|\[.+\]", text) or _FACTOR.fullmatch(text):
        return True
    return all(map(_FACTOR.fullmatch, re.split(r" per | ?[/·*] ?| ", text)))
