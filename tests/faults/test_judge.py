"""The judge of the fault harness can fail: each excuse with its evidence, and without."""

from datetime import UTC, datetime

import pytest

from tests.faults.history import QueuedSlot, Row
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


@pytest.mark.parametrize(
    ("entries", "outcome"),
    [
        ([tick(245, release="old")], "removed before its miss was recorded"),
        ([tick(245, release="old"), tick(245)], "unaccounted"),
        ([tick(245, release="old"), tick(5)], "unaccounted"),
        ([tick(365, release="old")], "unaccounted"),
    ],
)
def test_nor_if_its_task_was_removed_within_five_minutes(entries, outcome):
    assert verdict_on(entries, [], Expected(old_period=0)).outcomes == {outcome: 1}


LOST = [row("lost", started=5, finished=60)]
KILLED = [row("failed", "signal", started=5, finished=6)]
STOPPED = [row("stopped", "shutdown", started=5, finished=6)]
KILLED_ASKING = "killed while asking its condition"
CUT_OFF_ASKING = "lost the database while asking its condition"
NO_TICK = [row("missed", "no_tick")]
SUPERSEDED = [row("missed", "superseded", finished=65), row("succeeded", slot=60)]
FOLDED = [
    SUPERSEDED[0]._replace(slot=SLOT - 60, slot_count=2, finished_at=SLOT + 5),
    row("succeeded", slot=240),
]
HELD = [row("skipped", "locked"), row("lost", slot=-600, started=-600)]
HELD_UP = [HELD[0], row("succeeded", slot=-60, started=240)]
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
        (ASKING, NO_TICK, [tick(5), fault("outage", 6, None), fault("kill", 30)], KILLED_ASKING),
        (ASKING, NO_TICK, [tick(5), fault("outage", 6, None)], None),
        (ASKING, NO_TICK, [tick(5), fault("outage", 55, None)], CUT_OFF_ASKING),
        (PLAIN, NO_TICK, [tick(5), fault("outage", 55, None)], None),
        (PLAIN, NO_TICK, [tick(5), fault("kill", 6)], None),
        (RARE, NO_TICK, [tick(305)], "no_tick"),
        (RARE, NO_TICK, [tick(245)], None),
        (Expected(old_period=0), NO_TICK, [tick(5, release="old")], "no_tick"),
        (Expected(old_period=0), NO_TICK, [tick(5)], None),
        (Expected(old_period=120), NO_TICK, [tick(5, release="old")], None),
        (PLAIN, SUPERSEDED, [tick(5), tick(65)], "superseded"),
        (PLAIN, SUPERSEDED, [tick(5), tick(185)], None),
        (PLAIN, FOLDED, [tick(-55), tick(5), tick(245)], "superseded"),
        (PLAIN, FOLDED, [tick(-55), tick(5)], None),
        (PLAIN, FOLDED[:1], [tick(-55), tick(5), tick(245)], None),
        (PLAIN, SUPERSEDED[:1], [tick(5), tick(65)], None),
        (RARE, [SUPERSEDED[0], row("succeeded", slot=600)], [tick(65), tick(605)], None),
        (LOCKED, HELD, work(-600, 10), "locked"),
        (LOCKED, [HELD[0]._replace(is_blocked_by_request=True), HELD[1]], work(-600, 10), None),
        (LOCKED, HELD[:1], [], None),
        (LOCKED, HELD_UP, [tick(-5), fault("kill", 6)], "locked"),
        (LOCKED, HELD_UP, [tick(-5), fault("kill", 200)], None),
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
        (PLAIN, [row("skipped", "made_up")], [], None),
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


def asked(name, kind, answer=1, at=-300, **details):
    """With an `answer` of None, the asker got none."""
    answered = [] if answer is None else [["answer", name, answer, SLOT + at]]
    return [["asking", name, kind, details], *answered]


def one_off(name="r", answer=1, at=-300):
    return asked(name, "one_off", answer, at, task="t", due=SLOT, key="k")


def ran(request="r", slot=0, at=5, name="t"):
    return ["requested", request, name, iso(slot), "a", SLOT + at]


def row_of(status, cause=None, request="r", slot=0, started=5, finished=6):
    return row(status, cause, slot, started, finished)._replace(request=request)


DROPPED, WITHDRAWN = "requests dropped", "withdrawn requests started"
UNACCOUNTED, TWICE = "slots unaccounted for", "slots backfilled twice"
DONE = [row_of("succeeded")]
CANCEL, LATE_CANCEL = asked("c", "cancel", True, key="k"), asked("c", "cancel", False, key="k")
NEW, LATE_NEW = (asked("n", "one_off", at=at, task="t", due=1, key="k") for at in (-200, 4))
NEW_RAN = ran("n", 1 - SLOT), row_of("succeeded", request="n", slot=1 - SLOT)


@pytest.mark.parametrize(
    ("entries", "rows", "found"),
    [
        ([*one_off(), ran()], DONE, []),
        ([*one_off(), ran(), ran()], DONE, ["slots started twice"]),
        ([*one_off(), ran(at=-60)], DONE, ["one-off runs started early"]),
        ([*one_off(), ran(at=-60), fault("clock_ahead", -61, None)], DONE, []),
        ([*one_off(), ran()], [], [UNACCOUNTED]),
        ([*one_off(), ran()], DONE * 2, [UNACCOUNTED]),
        (one_off(), [], [DROPPED]),
        (one_off(), DONE, [DROPPED]),
        (one_off(answer=None), [], []),
        (one_off(), [row_of("lost")], [DROPPED]),
        ([*one_off(), fault("kill", 6)], [row_of("lost")], []),
        ([*one_off(), fault("paused", 5, None)], [row_of("skipped", "paused")], [DROPPED]),
        (one_off(), [row_of("skipped", "cancelled")], [DROPPED]),
        ([*one_off(), *CANCEL], [], []),
        ([*one_off(), *CANCEL], [row_of("skipped", "cancelled")], []),
        ([*one_off(), *CANCEL, ran()], DONE, [WITHDRAWN]),
        ([*one_off(), *LATE_CANCEL, ran()], DONE, []),
        ([*one_off(), *LATE_CANCEL], [], [DROPPED]),
        ([*one_off(), *asked("c", "cancel", None, key="k")], [], []),
        ([*one_off(), *NEW, NEW_RAN[0]], [NEW_RAN[1]], []),
        ([*one_off(), *NEW], [], [DROPPED]),
        ([*one_off(), *NEW, NEW_RAN[0], ran()], [NEW_RAN[1], *DONE], [WITHDRAWN]),
        ([*one_off(), *LATE_NEW, NEW_RAN[0], ran()], [NEW_RAN[1], *DONE], []),
        (
            [*one_off(), *LATE_NEW, NEW_RAN[0], ran()],
            [NEW_RAN[1], row_of("skipped", "replaced")],
            [WITHDRAWN],
        ),
    ],
)
def test_the_judge_finds_what_went_wrong_with_a_one_off_run(entries, rows, found):
    assert violations(verdict_on(entries, rows, Expected(0))) == found


def backfill(name="r", slots=(0, 60)):
    return asked(name, "backfill", [{"slot": iso(slot)} for slot in slots], task="t")


def stored(*statuses, number=1, request="r", asked_at=0):
    return [
        QueuedSlot(number, request, "t", SLOT + 60 * n, status, SLOT + asked_at, SLOT + 100)
        for n, status in enumerate(statuses)
    ]


BOTH, BOTH_DONE = stored("succeeded", "succeeded"), [*DONE, row_of("succeeded", slot=60)]
FIRST, STOP = [*backfill(), ran()], asked("c", "cancel_backfill", "done", at=0, key="r")
AGAIN = [*backfill(slots=[0]), ran(), *backfill("s", [0]), ran("s")]
FAILED_TWICE = [row_of("failed"), row_of("failed", request="s")]


def second(asked_at):
    return stored("failed", number=2, request="s", asked_at=asked_at)


@pytest.mark.parametrize(
    ("entries", "rows", "queued", "found"),
    [
        ([*FIRST, ran(slot=60)], BOTH_DONE, BOTH, []),
        ([*FIRST, ran(), ran(slot=60)], BOTH_DONE, BOTH, ["slots started twice", TWICE]),
        ([*backfill(), ran(slot=60), tick(0), ran()], BOTH_DONE, BOTH, ["backfills out of order"]),
        ([*FIRST, OVERLAP, ran(slot=60)], BOTH_DONE, BOTH, ["overlaps"]),
        (FIRST, DONE, BOTH, [DROPPED]),
        (FIRST, DONE, stored("succeeded"), [DROPPED]),
        (FIRST, DONE, stored("succeeded", "not_needed"), [DROPPED]),
        (FIRST, [*DONE, row("succeeded", slot=60)], stored("succeeded", "not_needed"), []),
        (FIRST, DONE, stored("succeeded", "cancelled"), [DROPPED]),
        ([*FIRST, *STOP], DONE, stored("succeeded", "cancelled"), []),
        ([*backfill(), *STOP, ran()], DONE, stored("cancelled", "cancelled"), [WITHDRAWN]),
        ([*backfill(), *STOP, ran(), ran(slot=60)], BOTH_DONE, BOTH, [WITHDRAWN]),
        (AGAIN, FAILED_TWICE, stored("failed") + second(200), []),
        (AGAIN, FAILED_TWICE, stored("failed") + second(1), [TWICE]),
        (AGAIN, [*DONE, FAILED_TWICE[1]], stored("succeeded") + second(200), [TWICE]),
    ],
)
def test_the_judge_finds_what_went_wrong_with_a_backfill(entries, rows, queued, found):
    verdict = judge(entries, rows, {"t": Expected(0)}, start=SLOT, end=SLOT, queued=queued)
    assert violations(verdict) == found


def upstream(status, slot=-60, request=None, finished=6):
    return row_of(status, None, request, slot, finished=finished)._replace(name="u")


def done(slot=-60):
    return ["done", "u", iso(slot)]


RAN, BLOCKED = row("succeeded"), row("skipped", "dependency", finished=100)
UNMET = ["dependents started without a success"]


@pytest.mark.parametrize(
    ("entries", "rows", "found"),
    [
        ([done(), start()], [RAN, upstream("succeeded")], []),
        ([start(), done()], [RAN, upstream("succeeded")], UNMET),
        ([done(), start()], [RAN, upstream("lost")], UNMET),
        ([done(-180), start()], [RAN, upstream("succeeded", -180), upstream("failed")], UNMET),
        ([done(), start()], [RAN, upstream("failed"), upstream("succeeded", request="b")], []),
        ([], [BLOCKED, upstream("failed")], []),
        ([fault("outage", 6, None)], [BLOCKED, upstream("succeeded", finished=200)], []),
        ([fault("outage", 6, None)], [BLOCKED, upstream("succeeded")], ["slots dropped"]),
        ([done()], [BLOCKED, upstream("succeeded", finished=200)], ["slots dropped"]),
        ([done()], [BLOCKED, upstream("succeeded", request="b")], ["slots dropped"]),
        ([done()], [BLOCKED, upstream("succeeded", request="b", finished=200)], []),
    ],
)
def test_a_dependent_needs_the_latest_slot_of_its_upstream(entries, rows, found):
    verdict = verdict_on(entries, rows, Expected(depends_on=("u",)), u=Expected(120, 60))
    assert violations(verdict) == found
