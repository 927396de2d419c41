import pickle
import re
from datetime import UTC, datetime, timedelta, timezone
from zoneinfo import ZoneInfo

import pytest
import pytz
from dateutil import tz

from scheduler_core.timing.timetable import Timetable
from scheduler_core.timing.zones import find_zone

JULY = datetime(2027, 7, 1, tzinfo=UTC)


@pytest.mark.parametrize(
    ("typed", "key", "noon_in_july"),
    [
        (" america/new york ", "America/New_York", "16:00"),
        ("AMERICA / NEW_YORK", "America/New_York", "16:00"),
        (ZoneInfo("America/New_York"), "America/New_York", "16:00"),
        (pytz.timezone("America/New_York"), "America/New_York", "16:00"),
        (tz.gettz("America/New_York"), "America/New_York", "16:00"),
        ("EST5EDT", "EST5EDT", "16:00"),
        ("CET", "CET", "10:00"),
        ("HST", "HST", "22:00"),
        ("UTC+05:30", "UTC+05:30", "06:30"),
        ("-0330", "UTC-03:30", "15:30"),
        ("+03", "UTC+03:00", "09:00"),
        ("UTC+0", "UTC", "12:00"),
        (UTC, "UTC", "12:00"),
        (tz.UTC, "UTC", "12:00"),
        (pytz.utc, "UTC", "12:00"),
        (pytz.FixedOffset(-210), "UTC-03:30", "15:30"),
        (timezone(timedelta(hours=5.5), "IST"), "UTC+05:30", "06:30"),
    ],
    ids=repr,
)
def test_a_zone_is_read_as_it_was_meant(typed, key, noon_in_july):
    zone = find_zone(typed)
    assert zone.key == key
    assert find_zone(key) is pickle.loads(pickle.dumps(zone)) is zone
    assert f"{Timetable.of('0 12 * * *', zone).next_after(JULY):%H:%M}" == noon_in_july


@pytest.mark.parametrize(
    ("typed", "hints"),
    [
        ("EST", "America/New_York"),
        (ZoneInfo("EST"), "America/New_York"),
        (pytz.timezone("EST"), "America/New_York"),
        ("mst", "America/Denver America/Phoenix"),
        ("PST", "America/Los_Angeles"),
        ("CEST", "Europe/Berlin"),
        ("AEST", "Australia/Sydney Australia/Brisbane"),
        ("IST", "Asia/Kolkata Europe/Dublin Asia/Jerusalem"),
        ("GMT+3", "UTC+03:00 UTC-03:00"),
        ("utc -2", "UTC+02:00 UTC-02:00"),
        ("Etc/GMT+3", "UTC+03:00 UTC-03:00"),
        (timezone(timedelta(hours=1), "CET"), "UTC+01:00"),
        ("Europe/Pariss", "Europe/Paris"),
        ("Amercia/New_Yrok", "America/New_York"),
        ("America/Los-Angelos", "America/Los_Angeles"),
        ("Europe-Paris", "Europe/Paris"),
        ("Tehran", "Asia/Tehran"),
        ("Buenos Aires", "America/Buenos_Aires"),
        ("US-Eastern", "US/Eastern"),
        # Each of these is close to the name of a zone with other rules.
        *((name, "") for name in ("Asia/Mumbai", "America/Boston", "Asia/Ajman", "Ireland")),
        *((name, "") for name in ("Iraq", "America/London", "America/San_Juan", "Samoa", "WST")),
        *((name, "") for name in ("East", "Eastern", "Atlantic", "North", "General", "Davis")),
        *((name, "") for name in ("Cordoba", "Merida", "Santiago", "Victoria", "La Paz")),
        *((name, "") for name in ("localtime", "Factory", "Europe", "", "/UTC", None)),
        (tz.tzstr("EST5EDT"), ""),
    ],
    ids=repr,
)
def test_a_refusal_names_only_zones_that_may_have_been_meant(typed, hints):
    with pytest.raises(ValueError, match=r"name|did you mean") as refusal:
        find_zone(typed)
    advice = str(refusal.value).partition("; ")[2].replace("'Continent/City'", "")
    assert advice
    assert re.findall(r"'([\w/:+-]+)'", advice) == hints.split()
