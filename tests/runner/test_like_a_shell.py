"""One list of tasks, each run from a shell, forked and in a fresh interpreter."""

import subprocess
import sys

import pytest

from tests.support.project import BIN

APP = """
import asyncio, atexit, logging, signal, threading
from flask import g, url_for


IMPORTED_BY = os.getpid()
os.environ["GROWS"] = os.environ.get("GROWS", "") + "+"
app.config["SERVER_NAME"] = "shop.example"
app.add_url_rule("/cart", "cart", lambda: "")


@app.teardown_appcontext
def teardown(error):
    if g.get("watched"):
        print("teardown", "with an error" if error and g.watched == "errors" else "")


def hook(kind, error, trace):
    print("the app's excepthook got", repr(error))


@app.cli.command()
@click.option("--days", default=30)
@click.option("--force", is_flag=True)
@click.option("--mail/--no-mail", default=True)
@click.option("--tag", multiple=True)
@click.argument("names", nargs=-1)
def purge(**options):
    print(sorted(options.items()))


@app.cli.command("look-around")
@click.option("--region")
@click.pass_context
def look_around(context, region):
    root = context.find_root()
    print(context.command_path, root.invoked_subcommand, root.params, sys.argv[1:], region)
    print(root.obj.data, g.get("chosen"), os.environ["GROWS"], os.environ["FROM_DOTENV"])
    print(os.getcwd(), repr(sys.stdin.read()), sys.stdout.isatty(), url_for("cart"))


@app.cli.group()
@click.option("--shop", default="north")
@click.pass_context
def reports(context, shop):
    print("group", shop)
    context.meta["shop"] = shop
    context.call_on_close(lambda: print("group closed"))


@reports.group()
def monthly():
    print("inner group")


@monthly.command()
@click.option("--copies", default=1)
@click.pass_context
def send(context, copies):
    print("sent", copies, context.meta["shop"], context.command_path)


@app.cli.command()
@click.argument("how")
def end(how):
    g.watched = "calls"
    atexit.register(print, "atexit")
    sys.excepthook = hook
    if how == "refusal":
        raise click.ClickException("no stock")
    if how == "abort":
        raise click.Abort
    if how == "error":
        raise ValueError("bad row")
    if how == "text":
        sys.exit("farewell")
    return 3


def chatter():
    print("one", end=" ")
    print("two", file=sys.stderr)
    logging.getLogger("audit").warning("three é")
    os.write(1, b"four\\n")
    os.system("echo five")
    click.echo("six")
    threading.Timer(0.05, print, ["seven"]).start()


def succeeds():
    g.watched = "errors"


def raises():
    g.watched = "errors"
    sys.excepthook = hook
    raise KeyError("sku")


def is_killed():
    print("last words", end="")
    os.kill(os.getpid(), signal.SIGKILL)


async def awaits():
    await asyncio.sleep(0)
    print(url_for("cart"), sys.argv[1:])


def how_started():
    print("fresh" if os.getpid() == IMPORTED_BY else "forked")
"""

# The arguments of `schedule.command`, and the same in a shell.
COMMANDS = [
    ("""'purge --days 7 "two words"'""", 'purge --days 7 "two words"'),
    ('"purge", {"--force": False, "--days": 7}', "purge --days 7"),
    (
        'purge, {"force": True, "--mail": False, "tag": ["a", "-b"], "names": ["-x", 1]}',
        "purge --force --no-mail --tag a --tag -b -- -x 1",
    ),
    ('"purge --days soon"', "purge --days soon"),
    ('"look-around"', "look-around"),
    ('send, "--copies", 2', "reports monthly send --copies 2"),
    ('"reports --shop south monthly send"', "reports --shop south monthly send"),
    *((f'"end {how}"', f"end {how}") for how in ("well", "refusal", "abort", "error", "text")),
]
FUNCTIONS = ["chatter", "succeeds", "raises", "is_killed", "awaits"]
PROGRAMS = ["cat; echo $FROM_DOTENV $FLASK_RUN_FROM_CLI >&2; exit 7", "yes | head -n 1"]

# An app with many habits: it leaves its directory, rewraps its streams and logs to the new ones.
HABITS = """
import codecs, logging
os.chdir("data")
sys.stdout = codecs.getwriter("utf-8")(sys.stdout.detach())
sys.stderr = codecs.getwriter("utf-8")(sys.stderr.detach())
logging.getLogger("audit").addHandler(logging.StreamHandler(sys.stdout))
"""
MANAGE = """
import click
from flask import current_app, g
from flask.cli import FlaskGroup

def create_app():
    from app import app
    return app

@click.group(cls=FlaskGroup, create_app=create_app)
@click.option("--config", required=True)
@click.pass_context
def cli(context, config):
    context.obj.data["config"] = config
    if current_app:
        g.chosen = config

cli()
"""


def comparable(output):
    """Without the frames of a traceback, which show who called."""
    return [line for line in output.splitlines() if not line.startswith("  ")]


@pytest.mark.parametrize("habits", [False, True], ids=["flask", "launcher"])
def test_a_task_does_what_it_does_from_a_shell(make_project, habits):
    project = make_project()
    (project.folder / "data").mkdir()
    (project.folder / "manage.py").write_text(MANAGE)
    (project.folder / ".env").write_text("FROM_DOTENV=yes\nFLASK_LOOK_AROUND_REGION=eu\n")
    launcher = f"{sys.executable} manage.py --config prod.cfg" if habits else f"{BIN}/flask"
    in_context = (
        "import flask.cli as c; c.load_dotenv()\nfrom app import *\nwith app.app_context():"
    )
    table = [
        *((f"command({given})", f"{launcher} {line}") for given, line in COMMANDS),
        *(
            (f"call({name})", f'{sys.executable} -c "{in_context} {run}"')
            for name in FUNCTIONS
            for run in [f"asyncio.run({name}())" if name == "awaits" else f"{name}()"]
        ),
        *((f"exec({line!r})", f"export FROM_DOTENV=yes; {line}") for line in PROGRAMS),
    ]
    tasks = "".join(f"schedule.{work}.name('{n}').hourly()\n" for n, (work, _) in enumerate(table))
    tasks += "schedule.call(how_started).name('how').hourly()\n"
    project.define((HABITS if habits else "") + APP + tasks)

    def from_shell(line, **env):
        shell = project.start("bash", "-c", line, stderr=subprocess.STDOUT, env=env)
        output = shell.communicate(timeout=200)[0]
        return (128 - shell.returncode if shell.returncode < 0 else shell.returncode), output

    results = {"shell": {}, "forked": {}, "fresh": {}}
    for work, line in table:
        # Unbuffered, so that the order of its output is that on a terminal.
        code, output = from_shell(line, PYTHONUNBUFFERED="1")
        results["shell"][work] = code, comparable(output)
    for way, hour in (("forked", "03:00"), ("fresh", "04:00")):
        project.set_time(hour)
        tick = from_shell(f"{launcher} schedule run -q", SCHEDULE_FORK=str(way == "forked"))
        assert tick == (0, "")
        for number, (work, _) in enumerate(table):
            run = project.runs(str(number))[-1]
            results[way][work] = run.exit_code, comparable(project.output(run))
        expected = way if sys.platform == "linux" else "fresh"
        assert project.output("how") == f"{expected}\n"

    assert results["forked"] == results["shell"]
    assert results["fresh"] == results["shell"]
    codes = [code for code, _ in results["shell"].values()]
    assert codes == [0, 0, 0, 2, 0, 0, 0, 0, 1, 1, 1, 1, 0, 0, 1, 137, 0, 7, 0]
