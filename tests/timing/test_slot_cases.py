import json
from datetime import UTC, datetime
from itertools import islice
from pathlib import Path
from zoneinfo import ZoneInfo

import pytest

from scheduler_core.timing.timetable import Span, Timetable

CASES = json.loads((Path(__file__).parents[1] / "cases/slots.json").read_text())["cases"]


@pytest.mark.parametrize("case", CASES, ids="{0[expression]} {0[timezone]} {0[after]}".format)
def test_slots_follow_debians_rule(case):
    timetable = Timetable.of(case["expression"], ZoneInfo(case["timezone"]))
    after = datetime.fromisoformat(case["after"])
    slots = [datetime.fromisoformat(slot).astimezone(UTC) for slot in case["slots"]]

    assert list(islice(timetable.slots_after(after), len(slots))) == slots
    assert timetable.span(after, slots[-1]) == Span(slots[0], slots[-1], len(slots))
    assert [timetable.latest_through(slot) for slot in slots] == slots
