"""No secret reaches a name or an error, and a name that is masked keeps its history."""

import re
import sqlite3
from contextlib import closing

import click
import pytest
from flask import Flask
from sqlalchemy import select

from scheduler_core import Scheduler
from scheduler_core.definition.masking import mask, secrets_of_settings
from scheduler_core.store import renames, tables
from scheduler_core.store.types import metadata
from tests.support.dashboard import LET_IN, Client, record


def tasks_of(*lines):
    app = Flask("shop")
    schedule = Scheduler(app)

    @app.cli.command()
    @click.option("-p", "--pin", hide_input=True)
    @click.option("-t", "--token")
    @click.option("-v", is_flag=True)
    def dump(**_): ...

    @app.cli.command()
    @click.option("-p", "--port")
    def ping(**_): ...

    for line in lines:
        schedule.command(*line if isinstance(line, tuple) else [line]).daily()
    return app.extensions["scheduler"].engine().tasks


@pytest.mark.parametrize(
    ("line", "name"),
    [
        ("ping --password x -v", "ping --password *** -v"),
        ("ping --db-password='a b'", "ping --db-password=***"),
        ("ping --stripe-key sk_live_0123456789", "ping --stripe-key ***"),
        ("ping PGPASSWORD=x", "ping PGPASSWORD=***"),
        ("ping --to=redis://:p@s/s@db:1/0", "ping --to=redis://:***@db:1/0"),
        ("ping 'https://h:8/?a=b@c&api_key=x'", "ping https://h:8/?a=b@c&api_key=***"),
        ("ping -H 'Authorization: Bearer x'", "ping -H 'Authorization: Bearer ***'"),
        ("dump -p x -t y -v", "dump -p *** -t *** -v"),
        ("dump -px --pin=y", "dump -p*** --pin=***"),
        ("dump -vp x", "dump -vp ***"),
        (("dump", {"pin": "x", "--token": "y", "-v": True}), "dump pin=*** --token=*** -v"),
        ("dunp -p x", "dunp -p ***"),
        ("ping -p 80 --sort-key id --max-tokens 5 --password-file f --no-auth north", None),
    ],
)
def test_a_default_name_holds_no_secret(line, name):
    assert [task.name for task in tasks_of(line)] == [name or line]


def test_lines_that_differ_only_in_a_secret_are_two_tasks():
    tasks = tasks_of("dump -p one", "dump -p two", "dump -p two")
    assert [(task.name, bool(task.error)) for task in tasks] == [
        ("dump -p ***", False),
        ("dump -p *** (2)", False),
        ("dump -p *** (3)", True),
    ]
    assert "two" not in tasks.invalid[0].error
    assert tasks.find("dump -p two").target == ("dump", "-p", "two")


@pytest.mark.parametrize(
    "text",
    [
        "cannot reach amqps://ops:hunter2@queue/",
        "host=db password=hunter2 user=shop",
        "{'api_key': 'a hunter2'}",
        "Command '['dump', '--password', 'hunter2']' failed",
        "Command 'dump --token hunter2' failed",
        "KeyError: 'hunter\\nkey'",
        "refused hunter/db and hunter-nested",
    ],
)
def test_an_error_holds_no_secret(text):
    config = {
        "SIGNING_KEY": "hunter\nkey",
        "DATABASE": "mysql://shop:hunter%2Fdb@db/shop",
        "MAIL": {"password": "hunter-nested"},
        "TOKEN_HEADER": "ordinary",
        "PWD": "words",
    }
    masked = mask(f"ordinary words: {text}", secrets_of_settings(config))
    assert masked.startswith("ordinary words: ")
    assert "hunter" not in masked


def test_no_error_takes_a_secret_to_the_store_a_page_or_an_alert(project, http):
    project.env["SCHEDULE_NOTIFY"] = f"json://127.0.0.1:{http.port}/alerts"
    project.env["STRIPE_TOKEN"] = "hunter-variable"
    project.define(
        LET_IN
        + """
app.config["MAIL_PASSWORD"] = "hunter-config"
def fail(*more):
    raise RuntimeError("refused", "hunter-config hunter-variable pg://a:hunter-url@b", *more)

schedule.defaults().hourly().env(SHOP="hunter-env")
schedule.exec("true").name("condition").when(lambda: fail("hunter-env"))
schedule.exec(["true", "--token", "hunter-option"]).after(lambda: fail("hunter-option"))
schedule.exec("true").name("start").user("hunter-config")
schedule.exec("true").name("invalid").timeout("hunter-env")
schedule.command("missing --password hunter-name")
schedule.command(["missing --password hunter-word"])
schedule.exec(["missing --token=hunter-word"]).skip(True)
schedule.define(lambda _: fail())
# Wording an alert about these must not fail either.
for value in (None, b"\\xff", 7, [None], {1: 2}, object(), "\\udcff\\0"):
    schedule.exec(["missing", value]).at(value)
    schedule.exec(value).env(KEY=value).name(value)
    schedule.command(value, value).at(value)
    schedule.call(value, value, key=value)
"""
    )
    ticked = project.tick(code=1)
    assert "Traceback" not in ticked.stderr
    with closing(sqlite3.connect(project.folder / "instance/schedule.sqlite")) as database:
        stored = "\n".join(database.iterdump())
    # The condition's, the hook's and the define function's.
    assert stored.count("*** *** pg://a:***@b") == 3
    assert http.requests
    assert "hunter" not in f"{ticked} {stored} {[each.body for each in http.requests]}"
    with pytest.MonkeyPatch.context() as patch:
        patch.setenv("STRIPE_TOKEN", "hunter-variable")
        client = Client(project.load_app())
        pages = [client.get("/task", name=task.name).text for task in client.engine.tasks]
    # Apart from the setting itself.
    assert re.findall(r"hunter[\w-]*", str(pages)) == ["hunter-config"]


DUMP = """
@app.cli.command()
@click.option("--pin", hide_input={hidden})
def dump(pin):
    mark(pin)
    sys.exit(1)

schedule.command("dump --pin {pin}").every_minute()
schedule.command("dump --pin={pin}").on_demand()
"""


def everything_in(store):
    with store.read() as tx:
        return str([tx.execute(select(table)).all() for table in metadata.tables.values()])


def test_a_masked_name_keeps_its_history_and_its_claims(each_database, http):
    project = each_database
    project.env["SCHEDULE_NOTIFY"] = f"json://127.0.0.1:{http.port}/broken"
    project.define(DUMP.format(hidden=False, pin="hunter2"))
    project.tick("03:00")
    project.cli("disable", "dump --pin=hunter2")

    project.define(DUMP.format(hidden=True, pin="hunter2"))
    project.tick("03:00:30")
    assert project.ledger() == ["hunter2"]
    assert project.statuses("dump --pin ***") == ["failed"]
    stored = everything_in(project.store)
    assert "dump --pin *** failed" in stored
    assert "'disabled', 'dump --pin=***'" in stored
    assert "hunter" not in stored


def test_list_finds_the_history_before_any_tick_and_under_a_new_password(project):
    project.define(DUMP.format(hidden=True, pin="hunter3"))
    record(project.store, "dump --pin hunter1", "01:00")
    record(project.store, "dump --pin 'hunter 2'", "02:00", "failed")
    assert project.json("list")[0]["last_status"] == "failed"
    assert project.statuses("dump --pin *** (old 1)") == ["succeeded"]
    assert "hunter" not in everything_in(project.store)


def test_two_histories_become_one(each_database):
    store = each_database.store
    for name, at in [("old", "01:00"), ("old", "02:00"), ("new", "02:00"), ("new", "03:00")]:
        record(store, name, at)
    with store.write() as tx:
        renames.rename(tx, "old", "new")
        assert set(tx.connection.scalars(select(tables.tasks.c.name))) == {"new", "new (old 1)"}
    assert [run.slot.hour for run in each_database.runs("new")] == [1, 2, 3]
