"""Each shape of target and argument means what it seems to, or makes its task invalid."""

import enum
from functools import partial

import click
import pytest
from flask import Flask

from scheduler_core import Scheduler
from scheduler_core.testing import run_task


class Level(int, enum.Enum):
    HIGH = 3


class Cleanup:
    def handle(self): ...


def steps():
    yield


@pytest.fixture
def define(tmp_path):
    """Takes what follows `schedule.`, and returns the app and its one task."""
    app = Flask("shop", instance_path=str(tmp_path))
    schedule = Scheduler(app)

    @app.cli.command()
    @click.option("-d", "--days", default=30)
    @click.option("--force", is_flag=True)
    @click.option("--mail/--no-mail", default=True)
    @click.option("--keep", is_flag=True, default=True, flag_value=True)
    @click.option("--dry-run", type=bool, default=True)
    @click.option("-v", "--verbose", count=True)
    @click.option("--span", nargs=2, type=int)
    @click.option("--tag", multiple=True)
    @click.argument("shop", required=False)
    @click.argument("rest", nargs=-1)
    @click.pass_context
    def purge(context, **values):
        source = context.get_parameter_source
        print(
            {k: v for k, v in sorted(values.items()) if source(k).name == "COMMANDLINE" and v != ()}
        )

    @app.cli.command()
    @click.pass_context
    async def fetch(context): ...

    app.cli.command("steps")(steps)
    shared = click.Command("shared")
    for name in ("north", "south"):
        app.cli.add_command(click.Group(name, [shared]))
    app.cli.add_command(click.Group("lazy", [click.Command("inner")], callback=steps))
    tenant = click.Group("tenant", [purge], invoke_without_command=True)
    tenant.params = [click.Option(["--zone"]), click.Argument(["name"])]
    tenant.add_command(synced := click.Command("synced"))
    app.cli.add_command(tenant)
    app.cli.add_command(click.Group("h", [purge], context_settings={"help_option_names": ["-h"]}))
    broken = click.Group("broken")
    broken.get_command = lambda context, name: __import__("no_such_module")
    app.cli.add_command(broken)
    loose = click.Command("loose", callback=partial(print, "loose"))
    names = {**globals(), **locals()}

    def build(source):
        eval(f"schedule.{source}.hourly()", names)
        (task,) = app.extensions["scheduler"].new_engine().tasks
        return app, task

    return build


@pytest.mark.parametrize(
    ("given", "received"),
    [
        ('"purge", {"--force": False}', {}),
        ('"purge", {"--force": True, "--days": 7}', {"days": 7, "force": True}),
        ('["purge", {"-d": -7, "--tag": None}]', {"days": -7}),
        ('purge, {"days": 0, "dry_run": False}', {"days": 0, "dry_run": False}),
        ('[purge, {"--mail": False}]', {"mail": False}),
        ('"purge", {"--no-mail": False}', {"mail": True}),
        ('"purge", {"--verbose": 2, "--span": (1, 2)}', {"span": (1, 2), "verbose": 2}),
        ('"flask purge", {"--tag": ["a b", "--force"]}', {"tag": ("a b", "--force")}),
        ('"purge", {"rest": ["-x"], "shop": "north"}', {"rest": ("-x",), "shop": "north"}),
        ('"tenant --zone eu acme purge", {"--days": 7}', {"days": 7}),
        ('"tenant", {"--zone": "eu", "name": "acme"}, "purge", {"--days": 7}', {"days": 7}),
        ('"purge", (word for word in ["--days", Level.HIGH])', {"days": 3}),
        ("""\"purge '>' a&b=1 '$HOME'\"""", {"rest": ("a&b=1", "$HOME"), "shop": ">"}),
    ],
)
def test_a_command_receives_what_was_meant(define, given, received):
    app, task = define(f"command({given})")
    assert run_task(app, task.name).output == f"{received}\n"


def test_a_command_that_no_group_has_runs_by_itself(define):
    app, task = define("command(loose)")
    assert run_task(app, task.name).output == "loose\n"


def test_a_mapping_is_in_the_name_as_it_was_written(define):
    _, task = define('command("purge", {"--days": 7, "--force": True, "--mail": False})')
    assert task.name == "purge --days=7 --force"


@pytest.mark.parametrize(
    ("source", "cause"),
    [
        ('command("purge", {"--dyas": 7})', "has no option '--dyas'; it has -d, --force"),
        ('command("purge", {"--force": "false"})', "--force is a flag"),
        ('command("purge", {"--days": True})', "--days takes a value"),
        ('command("purge", {"--days": [1, 2]})', "takes one value"),
        ('command("purge", {"--span": 1})', "takes 2 at a time"),
        ('command("purge", {"--keep": False})', "on by default"),
        ('command("purge", {"rest": ["a"]})', "'shop' comes first"),
        ('command("prune", {"--days": 7})', "no command 'prune'"),
        ('command("purge", "--force", False)', 'the text "False"'),
        ('command("purge", {"--force", "north"})', "has no order"),
        ('command("purge > /tmp/log")', "'>' would be passed on"),
        ('command("purge 2>&1")', "'2>' would be passed on"),
        ('command("purge && purge")', "'&&' would be passed on"),
        ('command("purge; purge")', "';' would be passed on"),
        ('command("purge # nightly")', "'#' would be passed on"),
        ('command("purge --tag=~/old")', "'~/' would be passed on"),
        ("""command('purge "$(date)"')""", "'$(' would be passed on"),
        ('command("--app other purge")', "begins with the command"),
        ('command("purge --help")', "does none of its work"),
        ('command("north")', "is a group; name one of its commands, such as 'north shared'"),
        ('command("broken inner")', "cannot be loaded: ModuleNotFoundError"),
        ('command("purge --help --days 3")', "with --help"),
        ('command("h purge -h")', "with -h"),
        ('command("purge a&&purge")', "'&&' would be passed on"),
        ('command("purge ~")', "'~' would be passed on"),
        ('command("purge", {"shop": "-x"}, {"--force": True})', "use one mapping"),
        ('command("tenant acme prune")', "no command 'tenant acme prune'"),
        ("command(synced)", "group 'tenant' takes 'name'"),
        ("command(shared)", "'north shared' or 'south shared'"),
        ('command("fetch")', "'fetch' is async"),
        ("command(fetch)", "'fetch' is async"),
        ('command("steps")', "'steps' is a generator"),
        ('command("lazy inner")', "'lazy' is a generator"),
        ('exec("rm", {"--force": False})', '["--days", 7]'),
        ('exec(["rm", False and "--force"])', 'the text "False"'),
        ('exec("backup # nightly", "--full")', "would not reach it"),
        ('exec("backup &", "--full")', "would not reach it"),
        ('exec("# backup").name("t")', "only a comment"),
        ("call(steps)", "steps is a generator"),
        ("job(partial(steps))", "steps is a generator"),
        ("job(Cleanup)", "give Cleanup().handle"),
        ('exec("true").when(steps)', "when(): steps is a generator"),
        ('exec("true").after(purge)', "click command 'purge'"),
    ],
)
def test_what_would_be_misread_or_do_nothing_is_invalid(define, source, cause):
    _, task = define(source)
    assert cause in task.error


def test_arguments_are_taken_as_they_were_when_given(schedule, compiled):
    options = ["--full"]
    schedule.exec("backup\n", options, iter(["a b"])).daily()
    options.append("later")
    for _ in range(2):
        assert compiled().find("backup").target == "backup --full 'a b'"
