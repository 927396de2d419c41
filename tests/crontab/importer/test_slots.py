import random
from datetime import UTC, datetime
from itertools import islice
from zoneinfo import ZoneInfo

import pytest
from cronsim import CronSim

FORMS = (
    "* 0 0 7 05 30 */2 */5 */7 */15 */30 */60 */90 0,30 10-40/10 5-5 0-59 5/20",
    "* * 0 2 02 13 */2 */3 */5 */6 */24 1-23/2 2,14 1,2,3 9-17 0-23",
    "* * * * * * 1 15 28 1,15 */2 1-7 1-31 L",
    "* * * * * * 1 6 */3 1,4,7,10 1-12/3 jan-jun NOV",
    "* * * * * 0 7 3 1-5 Mon-Fri 6,0 sat 5-7 0-7 0-6 1-7 1-7/2 0-7/3 2-7/5 */2 1,3,5",
)


@pytest.mark.parametrize("start", ["2027-03-27T23:10", "2027-10-30T23:10"])
def test_imported_jobs_have_cronsims_slots(start, imported):
    chance = random.Random(start)
    expressions = [" ".join(chance.choice(f.split()) for f in FORMS) for _ in range(600)]
    result = imported("".join(f"{expression} true\n" for expression in expressions))
    after = datetime.fromisoformat(start).replace(tzinfo=ZoneInfo("Europe/Berlin"))

    assert result.exit_code == 0
    for expression, task in zip(expressions, result.tasks, strict=True):
        # cronsim lists the times of a skipped hour one by one, though they fall together.
        expected = sorted({at.astimezone(UTC) for at in islice(CronSim(expression, after), 12)})
        slots = list(islice(task.timetable.slots_after(after), len(expected)))
        assert slots and slots == expected, expression


@pytest.mark.parametrize(
    ("expression", "call"),
    [
        ("*/5 * * * *", "every_five_minutes()"),
        ("@hourly", "hourly()"),
        ("*/90 * * * *", "hourly()"),
        ("17 * * * sat,sun", "hourly_at(17).weekends()"),
        ("25 */6 * * *", "every_six_hours(25)"),
        ("@midnight", "daily()"),
        ("05 08 * * 1-5", 'daily_at("08:05").weekdays()'),
        ("0 1,13 * * *", "twice_daily(1, 13)"),
        ("47 6 * * 7", 'weekly_on("Sunday", "06:47")'),
        ("@monthly", 'monthly_on(1, "00:00")'),
        ("0 2 1 */3 *", 'quarterly_on(1, "02:00")'),
        ("0 0 25 dec *", 'yearly_on(12, 25, "00:00")'),
        ("30 4 1,15 * 5", 'cron("30 4 1,15 * 5")'),
        ("0 0-23 * * *", 'cron("0 0-23 * * *")'),
    ],
)
def test_the_builder_method_is_used_where_it_fits_exactly(expression, call, imported):
    assert f'.name("true").{call}\n' in imported(f"{expression} true").stdout
