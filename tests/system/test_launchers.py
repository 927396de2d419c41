"""An app with a launcher of its own, and one that changes its directory."""

import json
import os
import sys

import pytest

from scheduler_core.actions.run_now import run_detached
from scheduler_core.definition.parameters.values import check_params
from scheduler_core.errors import InputError
from scheduler_core.store.models import Actor
from scheduler_core.system.launcher import known_launcher
from tests.support.project import BIN
from tests.support.waiting import wait_until

TASKS = """
schedule.defaults().every_minute()
schedule.command("own")
schedule.call(lambda: mark("call", app.config.get("SHOP"))).name("call")
"""
MANAGE = """\
#!{python}
import click
from flask import current_app
from flask.cli import FlaskGroup
{early}

def create_app():
    from app import app
    app.config["SHOP"] = open(click.get_current_context().find_root().params["config"]).read()
    return app

@click.group(cls=FlaskGroup, create_app=create_app)
@click.option("-c", "--config", required=True)
@click.option("--verbose", is_flag=True)
def cli(config, verbose):
    pass

@cli.command()
def own():
    from app import mark
    mark("own", current_app.config["SHOP"])

cli()
"""
RAN = ["call north", "own north"]


def write_launcher(project, early=""):
    project.define(TASKS)
    (project.folder / "prod.cfg").write_text("north")
    (project.folder / "staging.cfg").write_text("south")
    (project.folder / "manage.py").write_text(MANAGE.format(python=sys.executable, early=early))
    (project.folder / "manage.py").chmod(0o755)


def launcher_files(project):
    return list(project.folder.glob("instance/launcher*"))


def run(project, *words, code=0, **options):
    process = project.start(*words, **options)
    output, errors = process.communicate(timeout=120)
    assert process.returncode == code, errors
    return output


@pytest.mark.parametrize(
    ("early", "launcher"),
    [
        ("", [sys.executable, "manage.py", "--config", "prod.cfg"]),
        ("import app", ["./manage.py", "--verbose", "--config=prod.cfg"]),
        ("", [sys.executable, "-X", "utf8", "-um", "manage", "-cprod.cfg"]),
    ],
    ids=["script", "app-made-first", "module"],
)
def test_children_work_and_the_crontab_line_keep_the_options(project, cron, early, launcher):
    write_launcher(project, early)
    project.env["SCHEDULE_FORK"] = "false"
    cron.add("SCHEDULE_FORK=false\n")
    run(project, *launcher, "schedule", "work", "--max-time", "1m")
    assert sorted(project.ledger()) == RAN

    run(project, *launcher, "schedule", "crontab", "install")
    project.set_time("03:01")
    assert cron.fire(project) == ""
    assert sorted(project.ledger()[2:]) == RAN


def test_each_configuration_has_its_own_crontab_line(project, cron):
    write_launcher(project)
    cron.add(f"* * * * * cd {project.folder} && ./manage.py --config=./prod.cfg schedule run\n")
    for config in ("staging.cfg", "prod.cfg", "prod.cfg"):
        launcher = [sys.executable, "manage.py", "--config", config]
        run(project, *launcher, "schedule", "crontab", "install", "--no-trial")
    first, second = cron.jobs()
    assert "manage.py --config prod.cfg schedule run" in first
    assert "manage.py --config staging.cfg schedule run" in second


@pytest.mark.parametrize("told_by", ["a tick", "the setting"])
def test_a_web_server_knows_the_launchers_commands_and_runs_them(project, monkeypatch, told_by):
    write_launcher(project)
    if told_by == "the setting":
        project.env["SCHEDULE_LAUNCHER"] = "manage.py --config prod.cfg"
    monkeypatch.chdir(project.folder)
    engine = project.load_app().extensions["scheduler"].engine()
    if told_by == "a tick":
        assert [task.name for task in engine.tasks.invalid] == ["own"]
        run(project, "./manage.py", "--config", "prod.cfg", "schedule", "run")
        assert len(launcher_files(project)) == 1
        engine.refresh_tasks()
    assert engine.tasks.invalid == ()

    for key, value in project.env.items():
        monkeypatch.setenv(key, value)
    before = len(project.ledger())
    run_detached(engine, "own", Actor("ops", "dashboard"))
    wait_until(lambda: not project.runs("own")[-1].is_live)
    assert project.ledger()[before:] == ["own north"]

    if told_by == "a tick":
        assert not known_launcher(engine.flask_command, engine.settings).may_have("misspelt")
        project.tick("03:01", code=1)
        engine.refresh_tasks()
        assert [task.name for task in engine.tasks.invalid] == ["own"]


def test_a_web_server_checks_the_parameters_of_a_launchers_command(project, monkeypatch):
    write_launcher(project)
    script = project.folder / "manage.py"
    options = '@click.option("--count", "n", type=int)\n@click.option("--pin", hide_input=True)\n'
    script.write_text(script.read_text().replace("def own():", f"{options}def own(n, pin):"))
    project.define('schedule.command("own").on_demand().parameters("--count", "pin")')
    run(project, "./manage.py", "--config", "prod.cfg", "schedule", "run")
    monkeypatch.chdir(project.folder)
    task = project.load_app().extensions["scheduler"].engine().tasks.find("own")
    assert check_params(task, {"count": "5", "pin": "x"}).params == {"n": 5, "pin": "***"}
    with pytest.raises(InputError, match="n must be a whole number"):
        check_params(task, {"count": "many"})


def test_what_a_launcher_cleans_up_is_not_shared_between_runs(project):
    (project.folder / "manage.py").write_text(
        "import click, tempfile, flask.cli, app\n"
        "@click.group(cls=flask.cli.FlaskGroup, create_app=lambda: app.app)\n"
        "@click.pass_context\n"
        "def cli(context):\n"
        "    app.app.config['DIR'] = context.with_resource(tempfile.TemporaryDirectory())\n"
        "cli()\n"
    )
    project.define("""
        for name in "ab":
            (schedule.call(lambda: mark(app.config["DIR"], os.listdir(app.config["DIR"])))
                .name(name).hourly().in_sequence())
    """)
    run(project, sys.executable, "manage.py", "schedule", "run")
    assert project.statuses() == ["succeeded"] * 2
    first, second = (line.split()[0] for line in project.ledger())
    assert first != second
    assert not os.path.exists(first) and not os.path.exists(second)


def test_a_function_of_the_launcher_has_the_name_that_a_web_server_gives_it(project):
    project.define("""
        @schedule.task().hourly()
        def tidy(): ...

        from flask.cli import FlaskGroup
        FlaskGroup(create_app=lambda: app)()
    """)
    listed = json.loads(run(project, sys.executable, "app.py", "schedule", "list", "--json"))
    assert [task["name"] for task in listed] == ["app.tidy"]


LEAVES = """\
import os
os.chdir({to!r})
from app import *
schedule.call(lambda: print(os.getcwd(), os.environ["SHOP"])).name("t").every_minute()
"""


@pytest.mark.parametrize(
    ("to", "launcher", "pwd"),
    [
        ("data", [BIN / "flask"], "right"),
        ("data", [BIN / "flask", "--app", "wsgi:app"], "absent"),
        ("/", [sys.executable, "-m", "flask"], "stale"),
        ("src", [BIN / "flask", "--app", "src/shop.py"], "absent"),
        ("/", [BIN / "flask", "--app", "{folder}/wsgi.py"], "right"),
        ("data", [sys.executable, "{folder}/manage.py"], "right"),
        ("data", [sys.executable, "{folder}/manage.py"], "absent"),
    ],
)
def test_an_app_that_changes_its_directory(project, cron, tmp_path, to, launcher, pwd):
    for name in ("data", "src"):
        (project.folder / name).mkdir()
    (project.folder / "wsgi.py").write_text(LEAVES.format(to=to))
    (project.folder / "manage.py").write_text(
        "from flask.cli import FlaskGroup\nFlaskGroup(create_app=lambda: __import__('wsgi').app)()"
    )
    (project.folder / "src/shop.py").write_text(
        f"import sys; sys.path.insert(0, {str(project.folder)!r})\n{LEAVES.format(to=to)}"
    )
    (project.folder / ".env").write_text("SHOP=north\nSCHEDULE_FORK=false\n")
    if pwd != "right":
        del project.env["PWD"]
    if pwd == "stale":
        project.env["PWD"] = str(tmp_path)
    launcher = [str(word).format(folder=project.folder) for word in launcher]

    run(project, *launcher, "schedule", "work", "--max-time", "1m")
    run(project, *launcher, "schedule", "crontab", "install")
    assert f"cd {project.folder} &&" in cron.jobs()[0]
    project.set_time("03:01")
    assert cron.fire(project) == ""
    logs = [project.output(each) for each in project.runs()]
    assert logs == [f"{project.folder / to} north\n"] * 2


def test_a_web_server_reads_the_env_file_of_the_directory_that_the_app_left(project, tmp_path):
    (project.folder / "wsgi.py").write_text(
        f"import os; os.chdir({str(tmp_path)!r})\nfrom app import *\n"
        "print(app.extensions['scheduler'].engine().settings.environment)\n"
    )
    (project.folder / ".env").write_text("SCHEDULE_ENVIRONMENT=staging\n")
    gunicorn = [BIN / "gunicorn", "--check-config"]
    assert run(project, *gunicorn, "wsgi:app") == "staging\n"
    from_elsewhere = {"cwd": "/", "env": {"PWD": "/"}}
    assert (
        run(project, *gunicorn, "--chdir", project.folder, "wsgi:app", **from_elsewhere)
        == "staging\n"
    )
    del project.env["PWD"]
    (project.folder / "gunicorn.conf.py").write_text("wsgi_app = 'wsgi:app'")
    assert run(project, *gunicorn) == "staging\n"


def test_a_pwd_that_is_left_over_from_a_parent_is_not_taken_for_the_start(project, tmp_path):
    elsewhere = tmp_path / "elsewhere"
    elsewhere.mkdir()
    project.env["PYTHONPATH"] += f":{project.folder}"
    line = run(project, BIN / "flask", "-A", "app", "schedule", "crontab", "show", cwd=elsewhere)
    assert f"cd {elsewhere} &&" in line
    (project.folder / "manage.py").write_text(
        "import app, flask.cli\nflask.cli.FlaskGroup(create_app=lambda: app.app)()"
    )
    manage = [sys.executable, project.folder / "manage.py"]
    assert f"cd {elsewhere} &&" in run(
        project, *manage, "schedule", "crontab", "show", cwd=elsewhere
    )


def test_a_launcher_may_replace_its_object_and_take_options_from_anywhere(project, cron):
    (project.folder / "wsgi.py").write_text("raise SystemExit('the wrong app was loaded')")
    (project.folder / "manage.py").write_text(
        "import argparse, click, flask.cli, app\n"
        "parser = argparse.ArgumentParser()\n"
        "parser.add_argument('--shop')\n"
        "given, rest = parser.parse_known_args()\n"
        "@click.group(cls=flask.cli.FlaskGroup, create_app=lambda: app.app)\n"
        "@click.option('--region', envvar='REGION')\n"
        "@click.pass_context\n"
        "def cli(context, region): context.obj = {'shop': given.shop}\n"
        "cli(rest)\n"
    )
    project.define("""
        app.cli.command("show")(click.pass_obj(lambda obj: mark(obj["shop"])))
        schedule.command("show").hourly()
    """)
    manage = [sys.executable, "manage.py", "schedule"]
    for fork in ("true", "false"):
        run(project, *manage, "test", "--shop", "north", "show", env={"SCHEDULE_FORK": fork})
    assert project.ledger() == ["north"] * 2

    install = project.start(*manage, "crontab", "install", env={"REGION": "eu"})
    assert "would differ: the option --region" in install.communicate(timeout=120)[1]


def test_a_test_runner_that_calls_the_launcher_is_not_taken_for_it(project):
    project.define('schedule.call(print, "hello").name("t").hourly()')
    (project.folder / "runner.py").write_text(
        "import click.testing, flask.cli\n"
        "cli = flask.cli.FlaskGroup(create_app=lambda: __import__('app').app)\n"
        "assert click.testing.CliRunner().invoke(cli, ['schedule', 'run']).exit_code == 0\n"
    )
    run(project, sys.executable, "runner.py", "tests")
    assert project.cli("logs", "t").stdout == "hello\n"
    assert launcher_files(project) == []
