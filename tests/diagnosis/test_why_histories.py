"""No answer of `why` is false, whatever happened. WHY_SEEDS=0-99 tries more histories."""

import json
import os
import sys

import pytest

from tests.diagnosis.histories.driver import APP

MINUTES = 70


def cases():
    if seeds := os.environ.get("WHY_SEEDS"):
        first, last = map(int, seeds.split("-"))
        databases = ("sqlite", "postgresql", "mariadb")
        return [(database, seed) for database in databases for seed in range(first, last + 1)]
    # Odd seeds have two hosts, and the last two of every four have their history pruned.
    return [("sqlite", 0), ("postgresql", 1), ("mariadb", 3)]


@pytest.mark.parametrize(("database", "seed"), cases())
def test_every_answer_agrees_with_what_happened(make_project, database, seed):
    project = make_project(database)
    project.define(APP)
    driver = project.start(
        sys.executable, "-m", "tests.diagnosis.histories.driver", str(seed), str(MINUTES)
    )
    stdout, stderr = driver.communicate(timeout=600)
    assert driver.returncode == 0, stderr
    result = json.loads(stdout)
    print(result["told"])
    assert not result["false"], f"{len(result['false'])} are false:\n" + "\n".join(
        result["false"][:8]
    )
    assert len(result["told"]) >= 5
