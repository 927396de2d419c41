"""A forked run behaves as a fresh one does, and nothing unsafe crosses a fork."""

import gzip
import sys

import pytest

pytestmark = pytest.mark.skipif(sys.platform != "linux", reason="only Linux forks")

REPORT = """
IMPORTED_BY = os.getpid()
schedule.call(lambda: mark("fresh" if os.getpid() == IMPORTED_BY else "forked")).name("t").hourly()
"""
SQLALCHEMY = """
from flask_sqlalchemy import SQLAlchemy
app.config["SQLALCHEMY_DATABASE_URI"] = {url!r}
db = SQLAlchemy(app)
with app.app_context():
    db.session.execute(db.text("CREATE TABLE IF NOT EXISTS notes (word TEXT)"))
    db.session.commit()
"""


@pytest.mark.parametrize(
    ("at_import", "expected"),
    [
        ("", "forked"),
        ("log = open(HERE / 'log', 'a')", "forked"),
        (SQLALCHEMY.format(url="sqlite:///shop.db"), "forked"),
        ("source = open(__file__)", "fresh"),
        ("import socket; pair = socket.socketpair()", "fresh"),
        ("import threading; threading.Thread(target=wait_for, daemon=True).start()", "fresh"),
        ("import atexit, shutil; atexit.register(shutil.rmtree, 'scratch', True)", "fresh"),
        ("import requests, multiprocessing.util", "forked"),
        ("import random; dice = random.Random()", "fresh"),
    ],
)
def test_the_app_is_forked_only_where_that_is_safe(project, at_import, expected):
    project.define(at_import + REPORT)
    project.tick()
    assert project.ledger() == [expected]


def test_a_descriptor_left_by_the_parent_does_not_prevent_forking(project):
    project.define(REPORT)
    with open(project.folder / "app.py") as lock:
        project.tick(pass_fds=[lock.fileno()])
    assert project.ledger() == ["forked"]


def test_an_in_memory_database_is_not_emptied(project):
    project.define(
        SQLALCHEMY.format(url="sqlite://")
        + "schedule.call(db.session.execute, db.text('SELECT * FROM notes')).name('t').hourly()"
    )
    project.tick()
    assert project.statuses() == ["succeeded"]


@pytest.mark.parametrize("fork", ["true", "false"])
def test_what_a_task_leaves_unfinished_comes_out_right(project, fork):
    project.env["SCHEDULE_FORK"] = fork
    project.define("""
        import atexit, gzip, logging, logging.handlers, random, tempfile, threading

        shared = open(HERE / "shared", "a")
        shared.write(f"imported by {os.getpid()}\\n")
        buffered = logging.handlers.MemoryHandler(99, target=logging.FileHandler(HERE / "log"))
        logging.getLogger().addHandler(buffered)
        scratch = tempfile.TemporaryDirectory()
        kept = []

        def untidy(name):
            assert os.path.isdir(scratch.name)
            shared.write(f"{name}\\n")
            kept.extend([open(HERE / f"{name}.txt", "w"), gzip.open(HERE / f"{name}.gz", "wt")])
            for file in kept:
                file.write("unflushed")
            logging.warning(name)
            atexit.register(mark, "atexit", name)
            mark("random", random.random())
            threading.Timer(0.2, mark, ("thread", name)).start()
            print("no newline", end="")

        for name in "ab":
            schedule.call(untidy, name).name(name).hourly().in_sequence()
    """)
    project.tick()
    assert project.statuses() == ["succeeded"] * 2

    def read(name):
        return (project.folder / name).read_text()

    shared = read("shared").splitlines()
    assert len(shared) == len(set(shared))
    assert {"a", "b"} <= set(shared)
    assert read("log") == "a\nb\n"
    assert read("a.txt") == "unflushed"
    # A fresh Python 3.13 leaves an unclosed gzip file without its trailer.
    if fork == "true":
        assert gzip.decompress((project.folder / "b.gz").read_bytes()) == b"unflushed"
    ledger = project.ledger()
    assert ledger[1:3] + ledger[4:] == ["thread a", "atexit a", "thread b", "atexit b"]
    assert ledger[0] != ledger[3]
    # A fresh Python 3.14 adds a complaint about that gzip file.
    assert project.cli("logs", "a").stdout.partition("Exception ignored")[0] == "no newline"


def test_binary_files_are_flushed_and_a_reading_thread_does_not_hold_the_exit(project):
    project.define("""
        import threading
        kept = []

        @schedule.task().hourly().timeout("1m")
        def untidy():
            kept.extend(open(HERE / f"{number}.bin", "wb") for number in range(12))
            for file in kept:
                file.write(b"data")
            threading.Thread(target=open(os.pipe()[0], "rb").readline, daemon=True).start()
    """)
    project.tick()
    assert project.statuses() == ["succeeded"]
    assert [path.read_bytes() for path in project.folder.glob("*.bin")] == [b"data"] * 12


def test_env_reaches_the_configuration_that_the_app_reads_at_import(project):
    project.define("""
        app.config["TARGET"] = os.environ.get("TARGET", "default")
        schedule.call(lambda: mark(app.config["TARGET"])).name("t").hourly().env(TARGET="tenant")
    """)
    project.tick()
    assert project.ledger() == ["tenant"]


def test_a_fresh_interpreter_keeps_app_and_env_file(project):
    (project.folder / "app.py").unlink()
    (project.folder / "settings.env").write_text("GREETING=hello\nSCHEDULE_FORK=no\n")
    (project.folder / "shop.py").write_text(
        "import os, flask, scheduler_core\n"
        "def make(name):\n"
        "    app = flask.Flask(__name__)\n"
        "    schedule = scheduler_core.Scheduler(app)\n"
        "    schedule.call(print, os.environ['GREETING'], name).name('t').on_demand()\n"
        "    return app\n"
    )
    options = ["--app", "shop:make('world')", "-e", "settings.env"]
    process = project.start(sys.executable, "-m", "flask", *options, "schedule", "test", "t")
    assert process.communicate()[0] == "hello world\n"


def test_a_tick_flushes_a_file_that_an_exit_handler_leaves_open(project):
    project.define("""
        import atexit

        kept = []

        @atexit.register
        def goodbye():
            kept.append(open(HERE / "bye", "w"))
            kept[0].write("bye")
    """)
    project.tick()
    assert (project.folder / "bye").read_text() == "bye"
