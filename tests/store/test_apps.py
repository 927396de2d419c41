"""Apps that share a database: two are never mixed, and one is never taken for two."""

import shutil

import pytest

from scheduler_core.store import accounts
from scheduler_core.system.app_traits import ANOTHER_APP, traits_of
from tests.support.project import instant
from tests.upgrade.released import load_database

KEY, OTHER_KEY = "0f1e2d3c4b5a69788796a5b4", "another key that is long enough"
CLEANUP = """
def cleanup():
    mark("{}")

schedule.call(cleanup).name("cleanup").every_minute()
"""


def beside(first, make_project):
    """Another folder with an app.py, on the same host and database."""
    second = make_project()
    second.database_url = first.database_url
    (first.folder / "instance").mkdir(exist_ok=True)
    for each in (first, second):
        each.env["SCHEDULE_DATABASE_URL"] = first.database_url
    return second


def codes(project):
    return {finding["code"] for finding in project.json("doctor", code=None)}


def test_two_apps_keep_their_own_runs_switches_and_accounts(each_database, make_project):
    shop, blog = each_database, beside(each_database, make_project)
    shop.define(CLEANUP.format("shop") + 'schedule.exec("true").name("invoices").yearly()')
    blog.define(CLEANUP.format("blog") + 'schedule.exec("true").name("feeds").yearly()')
    for tick in [each.spawn("run") for each in (shop, blog)]:
        assert tick.wait(60) == 0
    shop.cli("disable", "cleanup")
    blog.tick("03:01")
    assert (shop.ledger(), blog.ledger()) == (["shop"], ["blog", "blog"])
    assert (len(shop.runs()), len(blog.runs())) == (1, 2)
    with shop.store.write() as tx:
        accounts.add(tx, "ada", "admin", "hash")
    with blog.store.read() as tx:
        assert not accounts.exist(tx)


def test_one_app_stays_one_when_it_is_moved_renamed_and_has_a_random_key(project, tmp_path):
    project.env["SCHEDULE_DATABASE_URL"] = project.database_url = f"sqlite:///{tmp_path}/db"
    project.define("app.secret_key = os.urandom(20).hex()" + CLEANUP.format("ran"))
    project.tick()
    moved = shutil.copytree(project.folder, tmp_path / "elsewhere")
    project.tick(cwd=moved, env={"SCHEDULE_HOST": "web-2"})
    (project.folder / "app.py").unlink()
    (moved / "app.py").rename(moved / "wsgi.py")
    project.tick(cwd=moved)
    assert (moved / "ledger").read_text() == "ran\n"


def test_apps_that_look_alike_are_reported_and_names_part_them(project, make_project, webhook):
    shop, blog = project, beside(project, make_project)
    for each, word in ((shop, "shop"), (blog, "blog")):
        each.define(CLEANUP.format(word))
        each.env["SCHEDULE_NOTIFY"] = webhook.url()
    for minute in ("03:00", "03:01", "03:02"):
        assert webhook.titles() == ["Two apps seem to share one schedule"] * (minute == "03:02")
        shop.tick(minute)
        blog.tick(minute)
    assert blog.ledger() == []
    assert "apps_mixed" in codes(shop)
    assert len(webhook.titles()) == 1
    shop.tick("03:03", env={"SCHEDULE_APP_NAME": "shop"})
    blog.tick("03:03", env={"SCHEDULE_APP_NAME": "blog"})
    assert (shop.ledger(), blog.ledger()) == (["shop"] * 4, ["blog"])
    assert shop.runs()[0].slot == instant("03:00")


def test_a_rollback_is_not_reported_as_two_apps(project):
    for minute, word in (("03:00", "old"), ("03:01", "new"), ("03:02", "new"), ("03:03", "old")):
        project.define(CLEANUP.format(word))
        project.tick(minute)
    assert "apps_mixed" not in codes(project)


def test_task_names_that_end_alike_do_not_make_one_app(project, make_project):
    apps = {"shop": project, "blog": beside(project, make_project)}
    for word, each in apps.items():
        own = f'schedule.exec("./{word}.sh").yearly()\nschedule.call(print).name("{word}.sync")'
        each.define(CLEANUP.format(word) + own + ".yearly()")
        each.tick()
        assert each.ledger() == [word]


def test_the_name_that_doctor_gives_undoes_a_wrong_guess(project, make_project):
    copy = beside(project, make_project)
    project.define(CLEANUP.format("before"))
    copy.define(CLEANUP.format("after").replace('"cleanup"', '"tidy"'))
    project.tick()
    (finding,) = (f for f in copy.json("doctor", code=None) if f["code"] == "apps_apart")
    assert "project0-1" in finding["message"]
    assert len(copy.json("history", env={"SCHEDULE_APP_NAME": "project0-1"})) == 1


def test_apps_that_shared_schema_0001_each_keep_their_part(each_database, make_project):
    shop = each_database
    stored = len(load_database(shop)["history"])
    blog, new = beside(shop, make_project), beside(shop, make_project)
    shop.define('[schedule.call(mark).name(name).hourly() for name in ("report", "invoices")]')
    blog.define(CLEANUP.format("blog") + 'schedule.call(mark).name("digest").daily()')
    new.define('[schedule.call(mark).name(name).hourly() for name in ("report", "feeds")]')
    shop.cli("migrate")
    # The release had disabled it.
    blog.tick("03:21")
    assert blog.ledger() == []
    assert (blog.statuses("digest"), shop.statuses("digest")) == (["skipped"] * 2, [])
    assert len(shop.runs()) + len(blog.runs()) == stored + 1
    assert new.json("history") == []
    # Weeks later, a task's name is no sign that its app was there.
    late = beside(shop, make_project)
    late.define('schedule.call(mark, "late").name("poll").daily()')
    shop.tick("2027-04-01 03:30")
    assert late.json("history") == []
    for each, has_accounts in ((shop, True), (blog, True), (new, False), (late, False)):
        with each.store.read() as tx:
            assert accounts.exist(tx) == has_accounts


APP = """
from flask import Flask
from scheduler_core import Scheduler

app = Flask({name!r})
app.secret_key = {key}
schedule = Scheduler(app)

@app.cli.command()
def cleanup():
    print({work!r})

for name in {tasks!r}.split():
    schedule.command("cleanup").name(name).daily()
"""
RANDOM = "__import__('os').urandom(20).hex()"


def install(root, path="shop/app.py", host="web-1", key=None, work="a", project=None, tasks="t"):
    file = root / path
    file.parent.mkdir(parents=True, exist_ok=True)
    key = key if key == RANDOM else repr(key)
    file.write_text(APP.format(name=file.stem, key=key, work=work, tasks=tasks))
    if project:
        file.with_name("pyproject.toml").write_text(f'[project]\nname = "{project}"\n')
    exec(compile(file.read_text(), file, "exec"), made := {})
    return traits_of(made["app"], made["schedule"], host, file.parent)


ONE_APP = {
    "another host and folder": ({}, {"path": "opt/app.py", "host": "b"}),
    "that, with a placeholder key": ({"key": KEY}, {"path": "opt/app.py", "host": "b", "key": "x"}),
    "that, with another key and the same tasks": (
        {"key": KEY, "tasks": "a b c"},
        {"path": "opt/app.py", "host": "b", "key": OTHER_KEY, "tasks": "a b c"},
    ),
    "an edit, anywhere": (
        {"key": "dev"},
        {"path": "deploy/app.py", "key": "dev", "work": "b"},
    ),
    "a new task, in any folder": ({}, {"path": "deploy/app.py", "host": "b", "tasks": "t new"}),
    "a copy": ({}, {"path": "copy/app.py"}),
    "a random key and new work": ({"key": RANDOM}, {"key": RANDOM, "host": "b", "work": "b"}),
    "a rotated key and new work": ({"key": KEY}, {"key": OTHER_KEY, "work": "b"}),
    "a real key, all else new": ({"key": KEY}, {"key": KEY, "path": "x/app.py", "work": "b"}),
    "a release with all changed": (
        {"path": "releases/one/app.py", "key": KEY},
        {"path": "releases/two/shop.py", "key": OTHER_KEY, "work": "b"},
    ),
    "versions": ({"path": "shop-1.9/app.py"}, {"path": "shop-2.0/app.py", "work": "b"}),
    "blue and green": ({"path": "blue/app.py"}, {"path": "green/app.py", "work": "b", "host": "b"}),
}
TWO_APPS = {
    "other tasks in another folder": ({"tasks": "t a"}, {"path": "blog/app.py", "tasks": "t b"}),
    "two hosts, folders and keys": (
        {"key": KEY},
        {"path": "blog/app.py", "host": "b", "key": OTHER_KEY},
    ),
    "two hosts, folders and names": ({}, {"path": "blog/blog.py", "host": "b"}),
    "one folder": ({}, {"path": "shop/blog.py"}),
    "the same work, two names": ({}, {"path": "blog/blog.py"}),
    "the same work, two keys": ({"key": KEY}, {"path": "blog/app.py", "key": OTHER_KEY}),
    "containers, two keys": ({"key": KEY}, {"host": "b", "key": OTHER_KEY, "tasks": "b"}),
    "containers, two projects": ({"project": "a"}, {"host": "b", "project": "b", "work": "b"}),
}


@pytest.mark.parametrize("case", [*ONE_APP, *TWO_APPS])
def test_which_differences_make_another_app(tmp_path, case):
    first, second = (install(tmp_path, **each) for each in (ONE_APP | TWO_APPS)[case])
    assert (second.distance(first) >= ANOTHER_APP) == (case in TWO_APPS)


def test_a_deleted_release_does_not_make_another_app_look_like_a_move(tmp_path):
    shop = install(tmp_path, "releases/1/app.py").including(install(tmp_path, "releases/2/app.py"))
    shutil.rmtree(tmp_path / "releases/1")
    assert install(tmp_path, "blog/app.py", tasks="b").distance(shop) >= ANOTHER_APP
