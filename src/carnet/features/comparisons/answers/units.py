"""Numbers with their units, and when two are the same amount."""

import re
from fractions import Fraction
from typing import NamedTuple

from carnet.features.comparisons.answers.numbers import CURRENCY, NUMBER, Number, number, same
from carnet.features.comparisons.answers.reply import keywords

# Within one measure, each size and its names in the singular.
_MEASURES = {
    "money": {"1": "dollar euro usd eur gbp rupee yen buck", "1/100": "cent pence penny ¢"},
    "time": {"1": "s sec second", "60": "min minute", "3600": "h hr hour", "86400": "day", "604800": "week"},
    "calendar": {"1": "month", "12": "year yr"},
    "metric length": {
        "1/1000": "mm millimetre millimeter",
        "1/100": "cm centimetre centimeter",
        "1": "m metre meter",
        "1000": "km kilometre kilometer",
    },
    "imperial length": {"1": "inch inche", "12": "ft foot feet", "36": "yd yard", "63360": "mi mile"},
    "mass": {"1/1000": "mg milligram", "1": "g gram", "1000": "kg kilo kilogram", "1000000": "tonne"},
    "volume": {"1/1000": "ml millilitre milliliter", "1": "l litre liter"},
}
_KNOWN = {
    name: (measure, Fraction(size))
    for measure, sizes in _MEASURES.items()
    for size, names in sizes.items()
    for name in names.split()
}
_USUAL = ("dollar", "cent", "minute", "hour", "m", "km", "kg", "l")
"""Those in which a bare expected number may be meant."""
_UNIT = re.compile(r"[ -]?°?([a-z¢]*)").match
_ONLY_A_UNIT = re.compile(r"(?: ?°[CF]?| ?[a-z/¢]{1,15}(?:\^\d)?| (?:[kmM]?[A-Z]|[kMG]?Hz|[kMGT]B))?\.?").fullmatch
_MONEY = re.compile(CURRENCY).search
_CURRENCY_LAST = re.compile(rf"(.*\d) ?({CURRENCY})(\)?)", re.IGNORECASE)
_IN_ACCOUNTS = re.compile(rf"(?=.*[$€£¥₹.,%])({CURRENCY})? ?\( ?(({CURRENCY})? ?[\d.,]+%?) ?\)")
_NIL_IN_ACCOUNTS = re.compile(rf"({CURRENCY}) ?-|- ?({CURRENCY})?")
_TO_A_SMALLER_UNIT = re.compile(r" ?[a-z]{1,12},? (?:and )?").fullmatch


class Amount(NamedTuple):
    number: Number
    unit: str
    """The word that follows, in the singular. It may be no unit at all."""


def unit_at(text: str, position: int) -> str:
    word = found[1] if (found := _UNIT(text, position)) else ""
    return word.removesuffix("s") if len(word) > 2 else word


def amount(found: re.Match[str]) -> Amount | None:
    unit = "dollar" if _MONEY(found[0]) else unit_at(found.string, found.end())
    return Amount(value, unit) if (value := number(found)) else None


def only_amount(text: str) -> Amount | None:
    """If that is all that the text is. With a leading zero it is a code. Accounts write ($20) for -20, and $- for 0."""
    if found := _CURRENCY_LAST.fullmatch(text):
        text = f"({found[2]}{found[1][1:]})" if found[3] else found[2] + found[1]
    if found := _IN_ACCOUNTS.fullmatch(text):
        text = f"-{found[1] or ''}{found[2]}"
    elif _NIL_IN_ACCOUNTS.fullmatch(text):
        text = "$0"
    first = NUMBER.match(lower := text.lower())
    if not first or re.match(r"0\d", text) or not (whole := amount(first)):
        return None
    last = NUMBER.search(lower, first.end())
    if last and not (whole := summed(first, last)):
        return None
    in_words = whole.unit and first["words"] is not None
    return whole if _ONLY_A_UNIT(text, (last or first).end()) and not in_words else None


def summed(first: re.Match[str], second: re.Match[str]) -> Amount | None:
    """As in "2 hours and 30 minutes", in the first unit."""
    if not _TO_A_SMALLER_UNIT(first.string, first.end(), second.start()):
        return None
    large, small = amount(first), amount(second)
    if not (large and small) or (ratio := _ratio(small.unit, large.unit)) is None:
        return None
    part = small.number.value * ratio
    return Amount(Number(large.number.value + part), large.unit) if ratio < 1 and part < 1 else None


def equal(said: Amount, expected: Amount) -> bool | None:
    """None where it turns on a unit that is not known, or on how the expected number was rounded."""
    if (ratio := _ratio(said.unit, expected.unit)) is not None and ratio != 1:
        return same(Number(said.number.value * ratio), expected.number)
    verdict = same(said.number, expected.number)
    if verdict is False:
        ratios = () if expected.unit else filter(None, (_ratio(said.unit, other) for other in _USUAL))
        converts = any(said.number.value * ratio == expected.number.value for ratio in ratios)
        return None if converts or _rounds_to(said.number, expected.number) else False
    is_plain = expected.unit in ("", "dollar", said.unit) or not keywords(said.unit) - {"left", "total"}
    return verdict if ratio or is_plain else None


def _ratio(unit: str, other: str) -> Fraction | None:
    if unit in _KNOWN and other in _KNOWN and _KNOWN[unit][0] == _KNOWN[other][0]:
        return _KNOWN[unit][1] / _KNOWN[other][1]
    return None


def _rounds_to(said: Number, expected: Number) -> bool:
    """As 33.3% does to 33%. A whole count is exact."""
    is_finer = said.percent == expected.percent and said.decimals > expected.decimals
    is_near = abs(said.value - expected.value) * 2 * 10**expected.decimals <= 1
    return bool(is_finer and is_near and (expected.percent or expected.decimals))
