"""A cell's number, date or time as text.

A spreadsheet turns a typed answer into a value and a format, and shows it by the reader's locale.
So this lists the ways in which it may be shown, and takes the one that the row's passage has.
"""

import datetime
import re
from collections.abc import Iterator
from decimal import ROUND_HALF_UP, Context, Decimal
from fractions import Fraction
from math import isfinite

_DATES = (
    *("{d} %B %Y", "%B {d}, %Y", "%B {d} %Y", "{d} %b %Y", "%b {d}, %Y", "%Y-%m-%d"),
    *("%d/%m/%Y", "%m/%d/%Y", "{d}/{m}/%Y", "{m}/{d}/%Y", "%d.%m.%Y", "{d}.{m}.%Y", "%Y/%m/%d"),
    *("%d-%b-%Y", "{d}-%b-%y", "%d/%m/%y", "%m/%d/%y", "{d}/{m}/%y", "{m}/{d}/%y"),
    *("%B %Y", "%b %Y", "{d} %B", "%B {d}", "{d} %b", "%b {d}", "{d}-%b", "%b-%y"),
    *("{m}/{d}", "{d}/{m}", "{m}-{d}", "{d}-{m}"),  # a fraction or a score, taken for a date
)
_CURRENCY = re.compile("[$£€¥₹₩]")
_DECIMAL_COMMA = str.maketrans(".,", ",.")
#: In a format: a currency with its locale, a colour or condition, quoted text, an escape, padding.
_LITERAL = re.compile(r'\[\$([^\]-]*)[^\]]*\]|\[[^\]]*\]|"([^"]*)"|\\(.)|[_*].')
_DIGITS = re.compile(r"[#0?](?:[#0?,-]*[#0?])?(?:\.([0#?]+))?(E[+-]0+)?")
_FRACTION = re.compile(r"\?+/(\?+|\d+)")


def shown(value: object, number_format: str, texts: list[str]) -> str:
    """`texts` are the row's other cells."""
    if isinstance(value, datetime.date):
        days = [value.strftime(form.format(d=value.day, m=value.month)) for form in _DATES]
        usual, spellings = value.strftime("%Y-%m-%d"), days
        if isinstance(value, datetime.datetime) and "h" in number_format.lower():
            times = _times(value.hour, value.minute, value.second, number_format)
            spellings = [f"{day} {time}" for day in days for time in times]
            if value.time() == datetime.time():
                spellings += days
            else:
                usual = f"{usual} {times[0]}"
    elif isinstance(value, datetime.time | datetime.timedelta):
        if isinstance(value, datetime.time):
            value = datetime.timedelta(hours=value.hour, minutes=value.minute, seconds=value.second)
        minutes, second = divmod(round(value.total_seconds()), 60)
        spellings = _times(*divmod(minutes, 60), second, number_format)
        usual = spellings[0]
    elif isinstance(value, int | float) and not isinstance(value, bool) and isfinite(value):
        spellings = list(_numbers(value, number_format))
        usual = spellings[0]
    else:
        return "" if value is None else str(value)
    return next((each for each in spellings if _stands_in(each, texts)), usual)


def _stands_in(spelling: str, texts: list[str]) -> bool:
    return any(
        spelling in text and re.search(rf"(?<!\d){re.escape(spelling)}(?!\d)", text)
        for text in texts
    )


def _times(hour: int, minute: int, second: int, number_format: str) -> list[str]:
    """The way that the format shows comes first."""
    code = number_format.lower()
    ends = [f":{minute:02}:{second:02}", *([] if second else [f":{minute:02}"])]
    ends = ends if "s" in code else ends[::-1]
    plain = [
        f"{hour:0{width}}{end}" for end in ends for width in (2, 1)[:: 1 if "hh" in code else -1]
    ]
    half = "PM" if hour >= 12 else "AM"
    halves = [f" {half}", f" {half.lower()}", half.lower(), half, f" {half[0].lower()}.m."]
    ends += [] if minute or second else [""]
    twelve = [f"{(hour - 1) % 12 + 1}{end}{each}" for end in ends for each in halves]
    if "h" not in code:
        return [f"{60 * hour + minute:0{width}}:{second:02}" for width in (2, 1)] + plain
    return twelve + plain if "am/pm" in code or "a/p" in code else plain + twelve


def _numbers(value: float, number_format: str) -> Iterator[str]:
    """As the format shows it, and then with its currency elsewhere, bare, and unrounded."""
    exact = f"{value:.15g}" if isinstance(value, float) else str(value)
    sections = number_format.split(";")
    own_sign = value < 0 and len(sections) > 1
    section = sections[own_sign]
    masked = _LITERAL.sub(lambda found: " " * len(found[0]), section)
    if fraction := _FRACTION.search(masked):
        yield _fraction(value, fraction[1])
    elif digits := _DIGITS.search(masked):
        before, after = (
            _LITERAL.sub(lambda found: "".join(filter(None, found.groups())), side)
            for side in (section[: digits.start()], section[digits.end() :])
        )
        percent = "%" if "%" in masked else ""
        number = _digits(abs(Decimal(exact)) * (100 if percent else 1), digits)
        sign = "-" if value < 0 else ""
        yield f"{'' if own_sign else sign}{before}{number}{after}".strip()
        currency = _CURRENCY.search(before + after)
        for form in ("{1}{0}", "{0} {1}", "{0}{1}", "{0}") if currency else ("{0}",):
            for each in (number, number.translate(_DECIMAL_COMMA)):
                yield sign + form.format(each + percent, currency and currency[0])
        if percent:
            yield f"{value * 100:.15g}%"
        if not value % 1:  # an id such as 007 must not become a 7 that the passage happens to have
            return
    yield from (exact, exact.translate(_DECIMAL_COMMA))


def _digits(value: Decimal, digits: re.Match[str]) -> str:
    whole, places = digits[0].partition(".")[0], digits[1] or ""
    if digits[2]:
        return f"{float(value):.{len(places)}E}"
    # A spreadsheet rounds a half upwards, and Python to the even neighbour.
    value = value.quantize(Decimal(10) ** -len(places), ROUND_HALF_UP, Context(prec=999))
    head, _, tail = f"{value:{',' if ',' in whole else ''}f}".partition(".")
    head = head.zfill(whole.count("0"))
    if "-" in whole and len(head) == len(whole.replace("-", "")):  # a telephone or postal code
        head = re.sub("[#0?]", "{}", whole).format(*head)
    tail = tail.rstrip("0").ljust(places.count("0"), "0")
    return f"{head}.{tail}" if tail else head


def _fraction(value: float, denominator: str) -> str:
    whole, part = divmod(Fraction(abs(value)), 1)
    if denominator.isdigit():
        above, below = round(part * int(denominator)), int(denominator)
    else:
        above, below = part.limit_denominator(10 ** len(denominator) - 1).as_integer_ratio()
    if above in (0, below):
        return str(round(value))
    return f"{'-' if value < 0 else ''}{whole or ''} {above}/{below}".strip().replace("- ", "-")
