"""Dates, which an unchanged agent gives differently tomorrow. Those before 2020 are facts."""

import re
from collections.abc import Iterable
from functools import lru_cache


def _names(text: str) -> frozenset[str]:
    return frozenset(text.split())


_MONTHS = _names("""
    january february march april june july august september october november december
    januar februar märz mai juni juli oktober dezember januari februari maart mei augustus
    janvier février mars avril juin juillet août septembre octobre novembre décembre
    enero febrero marzo abril mayo junio julio agosto septiembre octubre noviembre diciembre
    gennaio febbraio aprile maggio giugno luglio settembre ottobre dicembre
    janeiro fevereiro março maio junho julho setembro outubro novembro dezembro
    января февраля марта апреля мая июня июля августа сентября октября ноября декабря
""")
_WEEKDAYS = _names("""
    monday tuesday wednesday thursday friday saturday sunday
    montag dienstag mittwoch donnerstag freitag samstag sonntag
    maandag dinsdag woensdag donderdag vrijdag zaterdag zondag
    lundi mardi mercredi jeudi vendredi samedi dimanche
    lunes martes miércoles jueves viernes sábado domingo
    lunedì martedì mercoledì giovedì venerdì sabato domenica segunda terça quarta quinta sexta
    понедельник вторник среда четверг пятница суббота воскресенье
""")
# These are other words too, so they count only beside a number.
_SHORT_MONTHS = _names("jan feb mar apr may jun jul aug sep sept oct nov dec")
_SHORT_DAYS = "mon|tues?|wed|thur?s?|fri|sat|sun"
NAMES = _MONTHS | _WEEKDAYS | _SHORT_MONTHS
# Words that follow the clock, and are too common to be cut out of a text.
CLOCK_WORDS = NAMES | _names("""
    mon tue tues wed thu thur thurs fri sat sun am pm today tomorrow yesterday tonight feira
    morning afternoon evening night noon midnight weekend weekday spring summer autumn winter
    first second third fourth fifth sixth seventh eighth ninth tenth eleventh twelfth thirteenth
    fourteenth fifteenth sixteenth seventeenth eighteenth nineteenth twentieth thirtieth twenty
    thirty 年 月 日 一 二 三 四 五 六 七 八 九 十 天 火 水 木 金 土 월 화 수 목 금 토 일
""")

_DAY = r"\d\d?(?:st|nd|rd|th|er)?(?![\d:])"
_CLOCK = r"\d\d?:\d\d(?::\d\d(?:\.\d+)?)?(?:\s?[ap]m\b|Z|[+-]\d\d:?\d\d)?"
_THEN_CLOCK = rf"(?:(?:T|,?\s(?:at\s)?){_CLOCK})?"
_IN_DIGITS = re.compile(
    rf"\d(?<![\d.]\d)(?:(?:(?<=2)0[2-9]\d(?:[-/.年]\d\d?[-/.月]\d\d?日?|[01]\d[0-3]\d|-[01]\d(?!-))"
    rf"|\d?(?:[-/.]\d\d?[-/.]20|/\d\d?/)[2-9]\d)(?!\d){_THEN_CLOCK}|(?=\d?:\d\d:\d\d)\d?{_CLOCK[5:]})"
)
# Each such date holds one of these, and a pattern that opens with a fixed character is quick.
_SIGNS_OF_DIGITS = tuple(map(re.compile, (r"20[2-9]\d", r"/\d\d?/", r":\d\d:")))
_MARK = "date"
_BEFORE_NAME, _AFTER_NAME = 16, 48  # characters that can belong to the same date


@lru_cache(maxsize=256)
def _in_words(names: frozenset[str]) -> re.Pattern[str]:
    """A pattern for just the names that a text holds is many times faster than one for all."""
    months, alone = (
        "|".join(sorted(names & n)) or "(?!)" for n in (NAMES - _WEEKDAYS, NAMES - _SHORT_MONTHS)
    )
    month = rf"(?:{months})\b\.?"
    return re.compile(
        rf"\b(?:(?:(?:{_SHORT_DAYS}),?\s)?"
        rf"(?:{_DAY}\.?[\s-](?:of\s|de\s)?{month}|{month}\s+(?:the\s)?{_DAY}|{month}(?=\s\d{{4}}))"
        rf"(?:,?[\s-](?:de\s)?(?P<year>\d{{4}})\b)?{_THEN_CLOCK}|(?:{alone}|(?-i:May))\b)",
        re.IGNORECASE,
    )


def is_only_dates(masked: str) -> bool:
    """Whether nothing else is left in what `undated` gave."""
    return len(masked) < 20 and not masked.replace(_MARK, "").strip(" .,!*")


def without_dates(text: str) -> str:
    return undated(text, re.findall(r"\w+", text.casefold()))


def undated(text: str, words: Iterable[str]) -> str:
    """The text with one word in place of each date. `words` include any `NAMES` that it holds."""
    names = NAMES.intersection(words)
    if any(sign.search(text) for sign in _SIGNS_OF_DIGITS):
        text = _IN_DIGITS.sub(_MARK, text)
    if not names:
        return text
    # The pattern is slow, so it reads only the stretch where the names are.
    lower, start, end = text.lower(), 0, len(text)
    if len(lower) == len(text):
        start = text.rfind(" ", 0, max(min(map(lower.find, names)) - _BEFORE_NAME, 0)) + 1
        end = text.find(" ", max(map(lower.rfind, names)) + _AFTER_NAME) % (len(text) + 1)
    stretch = _in_words(names).sub(
        lambda found: found[0] if (found["year"] or "2020") < "2020" else _MARK, text[start:end]
    )
    return text[:start] + stretch + text[end:]
