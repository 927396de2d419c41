"""The tick after a month of downtime, beside the idle tick, and `prune` at two sizes."""

import statistics
import sys
from datetime import timedelta

import sqlalchemy as sa

from benchmarks.on_request import new_database
from benchmarks.processes import HERE, MINUTE, NOON, FlaskApp, require
from benchmarks.servers import each_database
from scheduler_core.store.tables import runs, tasks
from scheduler_core.time_limits import CLAIM_WINDOW

FEW, MANY = 100, 10_000
ROUNDS = 3
DAY = timedelta(days=1)
MONTH = 30 * DAY
# Each task has more runs than are always kept, and some tasks have runs that are too old.
RUNS_EACH, PRUNED_TASKS, PRUNED_EACH = 11, 50, 20
COUNTING = f"""
import sys
sys.path.append({str(HERE.parent)!r})
from flask.cli import cli
from tests.support.statements import sent_statements
with sent_statements() as sent:
    cli.main(sys.argv[2:], standalone_mode=False)
print(len(sent))
"""


class Site(FlaskApp):
    """The varied application. Its tasks catch up only where that is asked for."""

    def __init__(self, folder, server, total, seed):
        state, url = new_database(folder, server)
        drawn = {"BENCH_N": total, "BENCH_SEED": seed, "BENCH_CATCH_UP": "no"}
        super().__init__("varied", state, SCHEDULE_DATABASE_URL=url, **drawn)
        self.database = sa.create_engine(url, poolclass=sa.NullPool)
        self.minute = NOON
        self.tick(NOON)
        self.add_runs(total, range(1, RUNS_EACH + 1))

    def add_runs(self, task_count, ages):
        """Each of the first tasks gets a run at each of these ages, in days."""
        with self.database.begin() as connection:
            for age in ages:
                at = NOON - age * DAY
                same = {"scope": "", "slot": at, "due_at": at, "slot_count": 1}
                same |= {"trigger": "schedule", "status": "succeeded"}
                same |= {"output_size": 0, "output_kept": 0}
                values = (sa.literal(value, runs.c[name].type) for name, value in same.items())
                rows = sa.select(tasks.c.environment_id, tasks.c.id, *values)
                rows = rows.order_by(tasks.c.id).limit(task_count)
                columns = ["environment_id", "task_id", *same]
                connection.execute(runs.insert().from_select(columns, rows))
            # A server does this by itself as the rows come. SQLite never does.
            if self.database.dialect.name == "postgresql":
                connection.exec_driver_sql("ANALYZE")

    def tick_after(self, gap, **variables):
        self.minute += gap
        return self.tick(self.minute, **variables)

    def month_down(self, **variables):
        """Returns the milliseconds, and how many runs the tick started."""
        result = self.tick_after(MONTH, **variables)
        is_missed = runs.c.status == "missed"
        query = sa.select(tasks.c.name, runs.c.slot_count).where(runs.c.task_id == tasks.c.id)
        with self.database.begin() as connection:
            missed = dict(connection.execute(query.where(is_missed)).all())
            # So the next month's misses get rows of their own, as after a time of service.
            connection.execute(runs.update().where(is_missed).values(status="succeeded"))
        # Some monthly tasks have no slot in thirty days.
        require(len(missed) > 0.85 * MANY, f"only {len(missed)} tasks have a miss")
        require(missed["busy"] == (MONTH - CLAIM_WINDOW) // MINUTE, "the count of missed minutes")
        return result

    def prune(self):
        """Returns the statements and the milliseconds."""
        self.add_runs(PRUNED_TASKS, range(4000, 4000 + PRUNED_EACH))
        counting = sys.executable, "-c", COUNTING
        elapsed, printed = self.flask("schedule", "prune", wrapper=counting)
        require(f"Deleted {PRUNED_TASKS * PRUNED_EACH:,} rows" in printed, printed)
        return int(printed.split()[-1]), elapsed


def medians(samples):
    return [statistics.median(each) for each in zip(*samples, strict=True)]


def measure(folder, server, seed):
    few, many = (Site(folder, server, total, seed) for total in (FEW, MANY))
    for total, site in ((FEW, few), (MANY, many)):
        statements, elapsed = medians(site.prune() for _ in range(ROUNDS))
        yield f"`prune`, {total:,} tasks", f"{elapsed:,.0f}", "", "", "", f"{statements:,}"
    rounds = ((*many.tick_after(MINUTE), *many.month_down()) for _ in range(ROUNDS))
    idle, _, *plain = medians(rounds)
    for title, (elapsed, started) in (
        (f"A tick after a month down, {MANY:,} tasks", plain),
        ("The same, once, where one in seven catches up", many.month_down(BENCH_CATCH_UP="yes")),
    ):
        yield title, f"{elapsed:,.0f}", f"{idle:,.0f}", f"{elapsed / idle:.1f}", f"{started:,}", ""


def report(folder, seed):
    print("| Database | Case | ms | Idle tick, ms | Ratio | Runs started | Statements |")
    print("| --- | --- | --: | --: | --: | --: | --: |")
    for database, server in each_database():
        for cells in measure(folder, server, seed):
            print(f"| {database} | {' | '.join(cells)} |")
