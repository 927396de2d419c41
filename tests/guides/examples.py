"""The examples in the guides for APScheduler and Celery beat, read from their pages."""

import re
from datetime import UTC, datetime, timedelta
from typing import NamedTuple
from zoneinfo import ZoneInfo

from tests.support.project import CHECKOUT

APSCHEDULER, CELERY = GUIDES = ("apscheduler", "celery-beat")
TEXTS = {guide: (CHECKOUT / f"docs/{guide}.md").read_text() for guide in GUIDES}
ZONE, TOKYO = ZoneInfo("Europe/Berlin"), ZoneInfo("Asia/Tokyo")
# The old scheduler starts here, so an interval that it counts from then agrees with one from 1970.
START = datetime(2027, 1, 1, tzinfo=UTC)
SECOND, HOUR = timedelta(seconds=1), timedelta(hours=1)
WHEN = datetime.now(UTC).replace(microsecond=0) + HOUR * 48
COUNT = 20
OF_TIMES = (
    "Triggers",
    "Schedules",
    "Triggers with no counterpart",
    "Schedules with no counterpart",
)
ROW = r"^\| (?!.*\n\| --- )(?!--- )(.*) \|$"
BLOCK = r"```\w*\n(.*?)```"


class Row(NamedTuple):
    guide: str
    heading: str
    old: str
    # The pieces of code on the right that can be run, and are not just names.
    new: list[str]


def sections(guide):
    parts = re.split(r"^#+ (.*)\n", TEXTS[guide], flags=re.M)
    return dict(zip(parts[1::2], parts[2::2], strict=True))


def code_in(text):
    return re.findall(r"`([^`]+)`", re.sub(BLOCK, "", text, flags=re.S))


def runnable(text):
    return [code for code in code_in(text) if re.search(r"\(|^flask |^SCHEDULE_\w+=", code)]


def is_of_examples(heading):
    """The differences are the subject of timing/test_against_apscheduler.py."""
    return heading != "Deliberate differences"


ROWS = [
    Row(guide, heading, code_in(old)[0], runnable(new))
    for guide in GUIDES
    for heading, text in sections(guide).items()
    if is_of_examples(heading)
    for old, new in (row.split(" | ") for row in re.findall(ROW, text, re.M))
]
