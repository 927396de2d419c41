"""A short round of faults on each database."""

import pytest

from tests.faults.rounds import play_round
from tests.faults.soak import USUAL_QUEUES
from tests.support.databases import find_program


@pytest.mark.timeout(600)
@pytest.mark.parametrize(("database", "seed"), [("sqlite", 1), ("postgresql", 2), ("mariadb", 3)])
def test_the_promises_hold_under_faults(make_project, database_servers, database, seed):
    if not find_program("redis-server"):
        pytest.skip("redis-server is not installed")
    server = None if database == "sqlite" else database_servers(database)
    options = {"seed": seed, "minutes": 6, "faults": 24, "bulk": 10}
    verdict = play_round(make_project(database), server, queue=USUAL_QUEUES[database], **options)
    assert {name: found for name, found in verdict.violations.items() if found} == {}
    assert verdict.outcomes["started"] >= 10
    assert sum(n for name, n in verdict.started_by_task.items() if "guarded" in name) >= 2
    assert verdict.one_offs["started"] and verdict.backfill_slots.total()
    assert verdict.dependents.total() + verdict.outcomes["dependency"]
    assert verdict.faults.total() >= 5
