"""Advice on text that is not a cron expression: what it seems to be, and what to write instead."""

import re
from itertools import takewhile

from scheduler_core.text import counted
from scheduler_core.timing.fields import MONTH_NAMES, WEEKDAY_NAMES

_NAME = "|".join(f"{name[:3]}(?:{name[3:]})?" for name in (*WEEKDAY_NAMES, *MONTH_NAMES))
_VALUE = rf"(?:[*?]|(?:\d+|{_NAME}|tues|thurs?|sept)[lw]?|l[w\d]?|h(?:\([\d-]+\))?|\d*~\d*)"
_FIELD = rf"(?i),?{_VALUE}(?:[-,/#]{_VALUE})*,?"
_FIVE = "write the five fields minute, hour, day of the month, month and weekday"


def is_time_field(word: str) -> bool:
    """Whether a word looks like a field in some dialect of cron, even if it is out of range."""
    return re.fullmatch(_FIELD, word) is not None


def time_fields(words: list[str]) -> list[str]:
    """The time fields, or the macro, with which these words start."""
    if words and words[0].startswith("@"):
        return words[:1]
    return list(takewhile(is_time_field, words))


def explain(words: list[str]) -> str:
    """Why this is not an expression. Text after the fields may be secret, and is left out."""
    if words and (prefix := re.fullmatch(r"(?i)((?:CRON_)?TZ)=(.*)", words[0])):
        rest = " ".join(time_fields(words[1:]))
        zone = prefix[2].strip("\"';")
        return f'{prefix[1]}= is no part of an expression; write cron("{rest}").timezone("{zone}")'
    if words and words[0].lower().startswith(("@every", "every", "rate(")):
        return "an interval is no expression; use a word such as every_five_minutes() or hourly()"
    if wrapped := re.fullmatch(r"""cron\((.*)\)|["'](.*)["']""", " ".join(words)):
        inner = (wrapped[1] or wrapped[2] or "").split()
        return explain(inner) if len(inner) > 5 else "drop the quotes or brackets around it"
    fields = time_fields(words)
    rest = " ".join(words[len(fields) :])
    if blank := blank_in_field(words):
        return blank
    if len(fields) > 5:
        return f"it has {len(fields)} fields; {_FIVE}. {advice_on_extra_fields(fields)}"
    if rest and fields and (len(fields) == 5 or fields[0].startswith("@")):
        if rest.startswith("#"):
            advice = "a comment goes in description()"
        elif re.fullmatch(r"[A-Z]{3,4}|[A-Z]\w+/[A-Z][\w/]+", rest):
            advice = "a zone goes in timezone()"
        else:
            advice = "a command goes in exec() or command()"
        return f'more follows the time; write cron("{" ".join(fields)}") alone, and {advice}'
    if rest and not fields:
        return f"it is no expression; {_FIVE}, or a macro such as @daily"
    return f"it has {counted(len(fields), 'field')}; {_FIVE}"


def blank_in_field(words: list[str]) -> str | None:
    """The problem, if a list or a range among the leading time fields has a blank in it."""
    count = len(time_fields(words))
    listed = any(word.strip(",") != word for word in words[:count])
    if listed or (count and words[count : count + 1] in (["-"], [","], ["/"])):
        return "a blank ends a field; write lists and ranges without one, as in 1,15 or 1-5"
    return None


def advice_on_extra_fields(fields: list[str]) -> str:
    """Advice on six or seven fields, which Quartz, Spring and AWS each lay out their own way."""
    # AWS has a year and no seconds. Its ? gives that away.
    year_last = len(fields) == 6 and (
        "?" in (fields[2], fields[4]) or re.match(r"\d{4}", fields[5]) is not None
    )
    second, *five = ["0", *fields[:5]] if year_last else fields[:6]
    extra = "the last field is the year" if year_last else "the first field is seconds"
    if not second.isdecimal():
        return "For seconds, use every_ten_seconds() and its kin"
    if ("?" in five or len(fields) == 7) and re.match(r"\d", five[4]):
        return f"If {extra}, drop it, and name the weekday: Quartz and AWS count Sunday as 1"
    advice = f'If {extra}, that is "{" ".join(five).replace("?", "*")}"'
    if year_last or len(fields) == 7:
        return advice if fields[-1] == "*" else f"{advice}, in every year"
    return f"{advice}; for seconds, use every_ten_seconds() and its kin"
