"""The varied schedule, and tasks for each feature. BENCH_SCALE multiplies how many there are."""

import os

import click
from sqlalchemy import Engine, event
from varied import app, schedule

SCALE = int(os.environ["BENCH_SCALE"])
# It grows by a byte for each SQL statement of any process of the app.
STATEMENTS = os.path.join(os.environ["SCHEDULE_STATE_DIR"], "statements")


@event.listens_for(Engine, "before_cursor_execute")
def count_statement(*_):
    with open(STATEMENTS, "ab", buffering=0) as file:
        file.write(b".")


options = [click.Option([f"--value{number}"], default=0) for number in range(5 * SCALE)]
app.cli.add_command(click.Command("export", params=options, callback=lambda **given: print(given)))
schedule.command("export").name("export").on_demand().parameters(*(each.name for each in options))
schedule.exec(["sleep", "600"]).name("sleeper").on_demand()
schedule.exec("true").name("hourly").hourly()
schedule.exec("true").name("after hourly").depends_on("hourly")

schedule.exec("true").name("link 0").daily_at("12:10")
for number in range(1, 10 * SCALE):
    schedule.exec("true").name(f"link {number}").depends_on(f"link {number - 1}")
schedule.exec("true").name("hub").daily_at("12:11")
for number in range(20 * SCALE):
    schedule.exec("true").name(f"spoke {number}").depends_on("hub")
    schedule.exec("false").name(f"failing {number}").daily_at("12:12")
    schedule.job(print).name(f"job {number}").daily_at("12:13").on_queue(f"queue-{number % 5}")
