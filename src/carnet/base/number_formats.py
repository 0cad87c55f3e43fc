"""A spreadsheet's value in its number format, such as 50% for 0.5."""

import locale
import re
from datetime import date, timedelta
from functools import cache
from typing import Any

# These two built-in formats stand for the short date of whichever computer opens the file.
_SHORT_DATES = {14: "yyyy-mm-dd", 22: "yyyy-mm-dd hh:mm"}
# ssf leaves the currency sign out of these.
_DOLLARS = dict.fromkeys((5, 6), '"$"#,##0_);("$"#,##0)') | dict.fromkeys((7, 8), '"$"#,##0.00_);("$"#,##0.00)')
_LITERAL = r'"[^"]*"|\\.|\[[^]]*\]'
_DOT_IN_A_DATE = re.compile(rf"({_LITERAL})|(?<=[dmyh])\.", re.IGNORECASE)
_GENERAL = re.compile(rf"({_LITERAL})|General", re.IGNORECASE)
_NAMED = re.compile(rf"({_LITERAL})|m{{3,}}|d{{3,}}", re.IGNORECASE)
_LANGUAGE = re.compile(r"\[\$-(?:(?P<code>[0-9A-F]+)|(?P<tag>[a-z]{2,3})-[A-Z]{2})\]")


def formatted(value: float | str, format: str | int, *, from_1904: bool = False) -> str | None:
    """`format` is a code, or a built-in format's number. None if it leaves the value as it is."""
    if isinstance(format, int):
        format = (_SHORT_DATES | _DOLLARS).get(format, format)
    if format in (0, 49, "General", "@") or (isinstance(value, str) and "@" not in str(format)):
        return None
    if isinstance(format, str) and isinstance(value, float):
        # What ssf gets wrong: it takes a dot for a fraction of a second, and drops the words beside General.
        format = _DOT_IN_A_DATE.sub(lambda found: found[1] or r"\.", format)
        format = _GENERAL.sub(lambda found: found[1] or f'"{abs(value) if ";" in str(format) else value:.15g}"', format)
        format = _in_its_language(format, value + 1462 * from_1904)
    text: str = _formatter(from_1904).format(format, value)
    return re.sub(" +", " ", text) if isinstance(value, float) else text  # Spaces in a number only align it.


def _in_its_language(format: str, serial: float) -> str:
    """With the names of the month and the weekday written out, as ssf's own fail with today's Babel."""
    if not (named := _LANGUAGE.search(format)):
        return format
    language = named["tag"] or locale.windows_locale.get(int(named["code"], 16) & 0xFFFF, "en")
    if language.startswith("en"):
        return format
    from babel.dates import format_date

    def name(found: re.Match[str]) -> str:
        if found[1]:
            return found[1]
        pattern = ("M" if found[0][0] in "mM" else "E") * min(len(found[0]), 5)
        return f'"{format_date(date(1899, 12, 30) + timedelta(int(serial)), pattern, language.partition("_")[0])}"'

    return _NAMED.sub(name, format)


@cache
def _formatter(from_1904: bool) -> Any:
    from ssf import SSF

    return SSF(date1904=from_1904, locale_support=False, errors="raise")
