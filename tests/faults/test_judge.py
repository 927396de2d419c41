"""The judge of the fault harness can fail: each excuse with its evidence, and without."""

from datetime import UTC, datetime

import pytest

from tests.faults.history import Row
from tests.faults.judge import judge
from tests.faults.ledger import Ledger
from tests.faults.tasks import Expected

SLOT = 36_000
PLAIN, RARE, LOCKED = Expected(), Expected(600), Expected(has_lock=True)
ASKING = Expected(has_condition=True)


def iso(seconds):
    return datetime.fromtimestamp(SLOT + seconds, UTC).isoformat()


def start(name="t", slot=0, attempt=1):
    return ["start", name, iso(slot), attempt]


def work(slot, until, name="t"):
    return [start(name, slot), ["work", name, iso(slot), "a", SLOT + slot, SLOT + until]]


def tick(at, host="a", release="new", began=None, kind="tick"):
    return [kind, host, release, SLOT + (at if began is None else began), SLOT + at]


def fault(effect, at, host="a"):
    return ["fault", effect, host, SLOT + at, SLOT + at]


def row(status, cause=None, slot=0, started=None, finished=None):
    times = [None if at is None else SLOT + at for at in (started, finished)]
    return Row("t", status, cause, SLOT + slot, SLOT + slot, 1, "a", *times)


def verdict_on(entries, rows, task=PLAIN, **others):
    return judge(entries, rows, {"t": task, **others}, start=SLOT, end=SLOT + 1)


def violations(verdict):
    return [name for name, cases in verdict.violations.items() if cases]


OVERLAP = ["overlap", "t", {"host": "a", "since": SLOT}, {"host": "b", "since": SLOT + 300}]


@pytest.mark.parametrize(
    ("entries", "statuses", "found"),
    [
        ([start()], ["succeeded"], []),
        ([start(), start(attempt=2)], ["succeeded"], []),
        ([start(), start()], ["succeeded"], ["slots started twice"]),
        ([start(), start(attempt=3)], ["succeeded"], ["slots started twice"]),
        ([start(), OVERLAP], ["succeeded"], ["overlaps"]),
        ([], ["queued"], ["slots dropped"]),
        ([], [], ["slots unaccounted for"]),
        ([], ["succeeded"], ["slots unaccounted for"]),
        ([start()], ["missed"], ["slots unaccounted for"]),
        ([], ["missed", "skipped"], ["slots unaccounted for"]),
    ],
)
def test_the_judge_finds_each_kind_of_violation(entries, statuses, found):
    rows = [row(status) for status in statuses]
    assert violations(verdict_on(entries, rows, Expected(attempts=2))) == found


@pytest.mark.parametrize(
    ("releases", "outcome"),
    [(["old"], "not in force"), (["old", "new"], "unaccounted"), ([], "unaccounted")],
)
def test_a_slot_needs_no_row_if_only_a_release_without_it_ticked(releases, outcome):
    entries = [tick(5, release=release) for release in releases]
    assert verdict_on(entries, [], Expected(old_period=0)).outcomes == {outcome: 1}


LOST = [row("lost", started=5, finished=60)]
KILLED = [row("failed", "signal", started=5, finished=6)]
STOPPED = [row("stopped", "shutdown", started=5, finished=6)]
KILLED_ASKING = "killed while asking its condition"
NO_TICK = [row("missed", "no_tick")]
SUPERSEDED = [row("missed", "superseded", finished=65), row("succeeded", slot=60)]
HELD = [row("skipped", "locked"), row("lost", slot=-600, started=-600)]
TEN = range(-600, 0, 60)
CROWDED = [row("skipped", "max_instances"), *(row("lost", slot=s, started=s) for s in TEN)]
TEN_WORKING = [entry for slot in TEN for entry in work(slot, 100)]


@pytest.mark.parametrize(
    ("task", "rows", "entries", "outcome"),
    [
        (PLAIN, LOST, [fault("kill", 6)], "lost at its start"),
        (PLAIN, LOST, [fault("kill", 6, host="b"), fault("kill", -60), fault("freeze", 6)], None),
        (PLAIN, [row("lost", finished=60)], [fault("kill", 6)], None),
        (PLAIN, KILLED, [fault("kill", 6)], "killed at its start"),
        (PLAIN, KILLED, [fault("kill", 100)], None),
        (PLAIN, [row("failed", "start_failed", started=5)], [fault("kill", 6)], None),
        (PLAIN, STOPPED, [fault("shutdown", 6)], "shut down at its start"),
        (PLAIN, STOPPED, [fault("kill", 6)], None),
        (PLAIN, [row("stopped", "shutdown", finished=6)], [fault("shutdown", 6)], None),
        (PLAIN, NO_TICK, [tick(-55), tick(65), tick(5, began=-1), tick(5, began=7205)], "no_tick"),
        (PLAIN, NO_TICK, [tick(5)], None),
        (PLAIN, NO_TICK, [tick(5, kind="gave_up")], None),
        (ASKING, NO_TICK, [tick(5), fault("kill", 6)], KILLED_ASKING),
        (ASKING, NO_TICK, [tick(5), fault("kill", 6), tick(5, host="b")], None),
        (ASKING, NO_TICK, [tick(5), fault("kill", 30)], None),
        (ASKING, NO_TICK, [tick(5), fault("freeze", 6)], None),
        (ASKING, NO_TICK, [tick(5), fault("freeze", 6), fault("kill", 30)], KILLED_ASKING),
        (PLAIN, NO_TICK, [tick(5), fault("kill", 6)], None),
        (RARE, NO_TICK, [tick(305)], "no_tick"),
        (RARE, NO_TICK, [tick(245)], None),
        (Expected(old_period=0), NO_TICK, [tick(5, release="old")], "no_tick"),
        (Expected(old_period=0), NO_TICK, [tick(5)], None),
        (Expected(old_period=120), NO_TICK, [tick(5, release="old")], None),
        (PLAIN, SUPERSEDED, [tick(5), tick(65)], "superseded"),
        (PLAIN, SUPERSEDED, [tick(5), tick(185)], None),
        (PLAIN, SUPERSEDED[:1], [tick(5), tick(65)], None),
        (RARE, [SUPERSEDED[0], row("succeeded", slot=600)], [tick(65), tick(605)], None),
        (LOCKED, HELD, work(-600, 10), "locked"),
        (PLAIN, HELD, work(-600, 10), None),
        (LOCKED, HELD, work(-600, -200), None),
        (LOCKED, HELD, [*work(-600, -200), fault("kill", -300)], "locked"),
        (LOCKED, HELD, [*work(-600, -590), fault("kill", -595), *map(tick, TEN)], None),
        (PLAIN, CROWDED, TEN_WORKING, "max_instances"),
        (PLAIN, CROWDED, TEN_WORKING[2:], None),
        (PLAIN, [row("skipped", "condition")], [["refusal", "t", SLOT + 5]], "condition"),
        (PLAIN, [row("skipped", "condition")], [["refusal", "t", SLOT - 55]], None),
        (PLAIN, [row("skipped", "paused", finished=90)], [fault("paused", 80, None)], "paused"),
        (PLAIN, [row("skipped", "paused", finished=5)], [fault("paused", 80, None)], None),
        (PLAIN, [row("skipped", "interrupted")], [fault("paused", 5, None)], None),
        (PLAIN, [row("skipped", "invalid")], [], None),
    ],
)
def test_an_excuse_counts_only_if_the_ledger_supports_it(task, rows, entries, outcome):
    assert verdict_on(entries, rows, task).outcomes == {outcome or "dropped": 1}


def test_the_judge_finds_a_lane_out_of_order():
    first, second = Expected(lane="l"), Expected(lane="l", step=1)
    assert not verdict_on([start(), start("u")], [], first, u=second).out_of_order
    assert verdict_on([start("u"), *work(0, 5)], [], first, u=second).out_of_order


def test_the_judge_excuses_a_cut_off_host_but_not_an_outage_for_all():
    def was_cut_off(own, others):
        ledger = Ledger([*(tick(at, "a") for at in own), *(tick(at, "b") for at in others)])
        return ledger.was_cut_off("a", since=SLOT + 1, until=SLOT + 400)

    steady = range(0, 600, 60)
    assert was_cut_off([0, 400], steady)
    assert not was_cut_off(steady, steady)
    assert not was_cut_off([0, 401], [0, 400])
