"""A short round of faults on each database, and the checks that judge it."""

from types import SimpleNamespace

import pytest

from tests.faults.cluster import MINUTE, START
from tests.faults.judge import judge, was_cut_off
from tests.faults.rounds import play_round


@pytest.mark.timeout(600)
@pytest.mark.parametrize(("database", "seed"), [("sqlite", 1), ("postgresql", 2), ("mariadb", 3)])
def test_the_promises_hold_under_faults(make_project, database_servers, database, seed):
    server = None if database == "sqlite" else database_servers(database)
    verdict = play_round(make_project(database), server, seed=seed, minutes=6, faults=24, bulk=10)
    assert {name: found for name, found in verdict.violations.items() if found} == {}
    assert verdict.started >= 10
    assert verdict.started_with_lock >= 2
    assert verdict.faults.total() >= 5


STARTED = ["start", "t", START.isoformat(), "a"]
OVERLAP = ["overlap", "t", {"host": "a", "since": 0}, {"host": "b", "since": 60}]


@pytest.mark.parametrize(
    ("entries", "statuses", "found"),
    [
        ([STARTED], ["succeeded"], []),
        ([], ["missed"], []),
        ([STARTED, STARTED], ["succeeded"], ["slots started twice"]),
        ([STARTED, OVERLAP], ["succeeded"], ["overlaps"]),
        ([], [], ["slots unaccounted for"]),
        ([], ["succeeded"], ["slots unaccounted for"]),
        ([STARTED], ["missed"], ["slots unaccounted for"]),
        ([], ["missed", "skipped"], ["slots unaccounted for"]),
    ],
)
def test_the_judge_finds_each_kind_of_violation(entries, statuses, found):
    rows = [SimpleNamespace(slot=START, due_at=START, slot_count=1, status=s) for s in statuses]
    verdict = judge(entries, lambda name: rows, {"t": 60}, start=START, end=START + MINUTE)
    assert [name for name, cases in verdict.violations.items() if cases] == found


def test_the_judge_excuses_a_cut_off_host_but_not_an_outage_for_all():
    steady = [("b", at) for at in range(0, 600, 60)]
    assert was_cut_off([("a", 0), ("a", 400), *steady], "a", since=1, until=300)
    assert not was_cut_off([*steady, *(("a", at) for _, at in steady)], "a", since=1, until=300)
    assert not was_cut_off([("a", 0), ("b", 0), ("b", 400), ("a", 401)], "a", since=1, until=400)
