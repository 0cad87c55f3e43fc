"""The numbers that are typed in printed text, without those that count no result: years, sections, citations."""

import re
from collections.abc import Iterator
from decimal import Decimal
from typing import NamedTuple

_HYPHENS = "\N{HYPHEN}\N{NON-BREAKING HYPHEN}"
_SIGNS = f"-−–{_HYPHENS}"
_SUPERSCRIPTS = str.maketrans("⁰¹²³⁴⁵⁶⁷⁸⁹⁻⁺" + _SIGNS, "0123456789-+" + "-" * len(_SIGNS))
_NUMBER = re.compile(
    rf"""(?=[{_SIGNS}.0-9])(?:(?<![\w%)\]…{_SIGNS}])(?P<sign>[{_SIGNS}])|(?<![\w.])(?<![^\W\d][-{_HYPHENS}]))
    (?P<digits>(?:[1-9][0-9]{{0,2}}(?:[,\u2009\u202f][0-9]{{3}})++(?![0-9])|[0-9]++)(?:\.[0-9]++)?+|\.[0-9]++)
    (?:(?:[eE]|\ *[×x·⋅]\ *10\ *(?:\^|(?=[⁰¹²³⁴-⁹⁻⁺])))(?P<power>[{_SIGNS}+⁻⁺]?[0-9⁰¹²³⁴-⁹]{{1,3}}+))?+
    (?P<percent>\s?(?:%|per\ ?cent\b))?+(?!\.[0-9]|_|(?:st|nd|rd|th)\b|[A-Za-z]+[0-9])""",
    re.VERBOSE,
)
_PARTS = (
    r"sec(?:tion)?|subsection|chap(?:ter)?|ch|fig(?:ure)?|tab(?:le)?|eqn?|equation|app(?:endix)?|theorem|lemma|footnote"
    r"|corollary|proposition|definition|algorithm|listing|page|pp?(?=\.)|ref(?:erence)?|vol(?:ume)?|version|panel|grant"
    r"|experiment|study|hypothesis|python|pytorch"
)
_MONTHS = "January|February|March|April|May|June|July|August|September|October|November|December"
_LABEL = r"\(?[1-9]\d*+(?:\.\d++)*+[a-z]?\)?(?!\s?%)"
_NO_RESULTS = re.compile(
    rf"""\b(?:{_PARTS})s\.?\s*{_LABEL}(?:(?:,\ and|,|\ and|\ to)\s+{_LABEL})+
    |(?:\b(?:{_PARTS})s?\.?|§+)\s*{_LABEL}(?:\s*[-–]+\s*{_LABEL})?
    |(?<!CI\ )(?<!IQR\ )(?<!range\ )(?<!interval\ )\[\d{{1,3}}(?:\s*[-–,;]\s*\d{{1,3}})*\]
    |\b(?:https?://|www\.|doi:\ ?|arxiv:\ ?|10\.\d{{4,}}/)\S+
    |\b\d{{4}}-\d\d-\d\d\b|\b\d\d?/\d\d?/\d{{4}}\b|\b\d\d?:\d\d\b|\b(?:19|20)\d\d[-–/]\d\d\b
    |\b\d\d?\s(?-i:{_MONTHS})\b|\b(?-i:{_MONTHS})\s\d\d?\b(?!\.\d|\s?%)
    |\b\d\d(?:\.\d)?\s?%\s*(?:CI|CrI|HDI|confidence|credible|interval)
    |[*†]\s*p\s*[<≤]\s*0?\.0*[15]\b|[\^_]\d\b""",
    re.VERBOSE | re.IGNORECASE,
)
_YEAR = re.compile(r"(?:1[89]|20)\d\d")
_IS_COUNT = re.compile(r"(?:=|\$)\s*$")
_NUMBERING = re.compile(r"\s*[A-Z]?[\d.]+\s")
_BOUND = re.compile(r"(?:([^\W\d_]+)[\w²^]*(?:[- ]values?)?\s*)?(?<![-=])(<=|>=|[<>≤≥⩽⩾])\s*$")
_RELATIONS = {"<=": "≤", "⩽": "≤", ">=": "≥", "⩾": "≥"}
_MOST_DIGITS, _NEAR = 25, 50


class Typed(NamedTuple):
    start: int
    end: int
    text: str
    amount: Decimal
    """With as many places as were typed."""
    is_percent: bool
    may_be_year: bool
    relation: str = ""
    """Of a bound, such as `p < 0.001`: one of < ≤ > ≥."""
    subject: str = ""
    """The word before that, in lower case."""

    @property
    def bounds_p(self) -> bool:
        """Its number is a convention, and never a result itself."""
        return self.subject in ("p", "ps")

    @property
    def last_place(self) -> int:
        """As a power of ten."""
        return int(self.amount.as_tuple().exponent)

    @property
    def significant_digits(self) -> int:
        """The zeros that end a whole number, as in 500, may be no more than its size."""
        _, digits, power = self.amount.as_tuple()
        return len("".join(map(str, digits)).rstrip("0")) if power == 0 else len(digits)


def typed_numbers(text: str, *, is_heading: bool = False) -> Iterator[Typed]:
    numbering = _NUMBERING.match(text) if is_heading else None
    for one in _NUMBER.finditer(text, numbering.end() if numbering else 0):
        if len(one["digits"]) <= _MOST_DIGITS and not _is_no_result(text, one.start("digits")):
            digits, power = re.sub(r"[^\d.]", "", one["digits"]), (one["power"] or "0").translate(_SUPERSCRIPTS)
            amount = Decimal(f"{'-' * bool(one['sign'])}{digits}e{power}")
            is_year = _YEAR.fullmatch(one[0]) and not _IS_COUNT.search(text, max(one.start() - 3, 0), one.start())
            yield Typed(*one.span(), one[0], amount, bool(one["percent"]), bool(is_year), *_bound(text, one.start()))


def _bound(text: str, at: int) -> tuple[str, str]:
    start = max(at - _NEAR, 0)
    found = text[start:at].rstrip().endswith(tuple("=<>≤≥⩽⩾")) and _BOUND.search(text, start, at)
    return (_RELATIONS.get(found[2], found[2]), (found[1] or "").lower()) if found else ("", "")


def _is_no_result(text: str, at: int) -> bool:
    """Only the words near it are searched, since most of a paper has no numbers."""
    start = max(text.rfind(" ", max(at - 10 * _NEAR, 0), max(at - _NEAR, 0)), at - 10 * _NEAR, 0)
    return any(one.start() <= at < one.end() for one in _NO_RESULTS.finditer(text, start, at + _NEAR))
