import pytest

from tests.faults.judge import was_cut_off
from tests.faults.rounds import play_round


@pytest.mark.timeout(600)
@pytest.mark.parametrize(("database", "seed"), [("sqlite", 1), ("postgresql", 2), ("mariadb", 3)])
def test_the_promises_hold_under_faults(make_project, database_servers, database, seed):
    server = None if database == "sqlite" else database_servers(database)
    verdict = play_round(make_project(database), server, seed=seed, minutes=6, faults=24, bulk=10)
    assert {name: found for name, found in verdict.violations.items() if found} == {}
    assert verdict.started >= 10
    assert verdict.faults.total() >= 5


def test_the_judge_excuses_a_cut_off_host_but_not_an_outage_for_all():
    steady = [("b", at) for at in range(0, 600, 60)]
    assert was_cut_off([("a", 0), ("a", 400), *steady], "a", since=1, until=300)
    assert not was_cut_off([*steady, *(("a", at) for _, at in steady)], "a", since=1, until=300)
    assert not was_cut_off([("a", 0), ("b", 0), ("b", 400), ("a", 401)], "a", since=1, until=400)
