"""`copy-to` with a million runs, from SQLite to each server."""

import sqlite3
import sys
from contextlib import closing
from itertools import zip_longest

from sqlalchemy import make_url

from benchmarks.installation import Installation
from benchmarks.processes import PEAK_MEMORY, require
from tests.support.contents import stream_rows
from tests.support.databases import MariaDB, PostgreSQL

RUNS = 1_000_000
# What a real run has beyond the columns of the benchmarks' usual history.
DETAILS = """
UPDATE schedule_runs SET token = lower(hex(randomblob(16))), asked_at = due_at, not_before = due_at,
    (supervisor, process, heartbeat_at) = (
        SELECT supervisor, process, heartbeat_at FROM schedule_runs WHERE token IS NOT NULL LIMIT 1
    )
WHERE token IS NULL
"""
# One run in ten printed 500 bytes, and forty printed 5 MiB each.
SHORT_LOGS = """
INSERT OR IGNORE INTO schedule_output (run_id, start, stop, data)
SELECT id, 0, 500, CAST(hex(randomblob(250)) AS BLOB) FROM schedule_runs WHERE id % 10 = 0
"""
LONG_LOGS = """
INSERT INTO schedule_output (run_id, start, stop, data)
WITH RECURSIVE parts(n) AS (SELECT 0 UNION ALL SELECT n + 1 FROM parts WHERE n < 39)
SELECT id, n * 131072, (n + 1) * 131072, randomblob(131072) FROM schedule_runs, parts
WHERE id % 10 = 1 AND id BETWEEN 5000 AND 5400
"""


def report(folder, seed):
    site = Installation(folder, None, tasks=1000, runs=RUNS, seed=seed)
    with closing(sqlite3.connect(make_url(site.url).database)) as database, database:
        for statement in (DETAILS, SHORT_LOGS, LONG_LOGS):
            database.execute(statement)
    print("| From SQLite to | Seconds | Peak memory, MiB | Rows that compared equal |")
    print("| --- | --: | --: | --: |")
    for kind in (PostgreSQL, MariaDB):
        server = kind()
        try:
            url = server.new_database()
            measured = sys.executable, "-c", PEAK_MEMORY
            elapsed, printed = site.flask("schedule", "copy-to", url, wrapper=measured)
            require("The counts of all tables match." in printed, printed)
            peak, equal = float(printed.split()[-1]), compare(site.url, url)
            print(f"| {kind.__name__} | {elapsed / 1000:.0f} | {peak:.0f} | {equal:,} |")
        finally:
            server.remove()


def compare(source_url, target_url):
    """Returns the number of rows."""
    count = 0
    for ours, theirs in zip_longest(stream_rows(source_url), stream_rows(target_url)):
        if ours != theirs:
            require(False, f"{ours} became {theirs}")
        count += 1
    require(count > RUNS, f"only {count} rows were compared")
    return count
