"""Libraries that see to their own safety do not forbid a fork. `doctor` names those that do."""

import json
import resource
import sys
import threading
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

import pytest

pytestmark = pytest.mark.skipif(sys.platform != "linux", reason="only Linux forks")

HOW = """
IMPORTED_BY = os.getpid()
def how():
    return "fresh" if os.getpid() == IMPORTED_BY else "forked"
"""
REPORT = HOW + 'schedule.call(lambda: mark(how())).name("t").hourly()\n'
GEVENT = "import gevent.monkey; gevent.monkey.patch_all()\n"
OPENTELEMETRY = """
from opentelemetry.sdk.trace.export import BatchSpanProcessor, SpanExporter
processor = BatchSpanProcessor(SpanExporter())
"""
RESTARTED = """
import threading
def start():
    threading.Thread(target=work, daemon=True).start()
start()
os.register_at_fork(after_in_child=start)
"""


def test_opentelemetry_exports_the_spans_of_each_forked_run_once(project):
    project.define(
        HOW
        + """
from opentelemetry.sdk.trace import TracerProvider
from opentelemetry.sdk.trace.export import BatchSpanProcessor, SpanExporter

class Exporter(SpanExporter):
    def export(self, spans):
        for span in spans:
            mark(span.name)

provider = TracerProvider()
provider.add_span_processor(BatchSpanProcessor(Exporter()))
tracer = provider.get_tracer("shop")
tracer.start_span("import").end()

def traced(name):
    tracer.start_span(f"{name} {how()}").end()

for name in "abc":
    schedule.call(traced, name).name(name).hourly()
"""
    )
    assert project.tick().stderr == ""
    assert sorted(project.ledger()) == ["a forked", "b forked", "c forked", "import"]


def test_under_gevent_forked_runs_have_a_loop_of_their_own_and_keep_their_exit_codes(project):
    project.define(
        GEVENT
        + HOW
        + """
import socket, subprocess
gevent.sleep(0.001)

def busy(code):
    files = [open(HERE / f"{code}-{number}", "w") for number in range(8)]
    ours, theirs = socket.socketpair()
    gevent.spawn_later(0.05, theirs.sendall, b"x")
    assert ours.recv(1) == b"x" and socket.gethostbyname("localhost")
    assert subprocess.run(["sh", "-c", "exit 7"]).returncode == 7
    for file in files:
        file.write("whole")
    print(how())
    sys.exit(code)

for code in range(4):
    schedule.call(busy, code).name(f"t{code}").hourly()
schedule.exec("echo shell; exit 9").name("shell").hourly()
"""
    )
    assert project.tick().stderr == ""
    assert [run.exit_code for run in project.runs()] == [0, 1, 2, 3, 9]
    assert project.cli("logs", "t0").stdout == "forked\n"
    assert [path.read_text() for path in project.folder.glob("?-?")] == ["whole"] * 32


@pytest.mark.parametrize(("seeding", "distinct"), [("", 3), ("numpy.random.seed(1)", 1)])
def test_numpys_numbers_are_as_in_fresh_interpreters(project, seeding, distinct):
    project.define(
        HOW
        + f"""
import numpy, numpy.random
{seeding}
def draw():
    square = numpy.ones((300, 300))
    mark(how(), (square @ square)[0, 0], numpy.random.random())

for name in "abc":
    schedule.call(draw).name(name).hourly()
"""
    )
    project.tick()
    assert [line.rpartition(" ")[0] for line in project.ledger()] == ["forked 300.0"] * 3
    assert len(set(project.ledger())) == distinct


@pytest.mark.parametrize(
    ("at_import", "expected"),
    [
        ("def work():\n    while True: time.sleep(1)" + RESTARTED, "forked"),
        # One of the two is not started again.
        ("work = wait_for" + RESTARTED + "start()", "fresh"),
    ],
)
def test_a_thread_allows_a_fork_if_it_is_started_again_there(project, at_import, expected):
    project.define(at_import + REPORT)
    project.tick()
    assert project.ledger() == [expected]


def test_a_connection_that_a_thread_makes_later_is_not_shared_and_spoils_no_file(project):
    clients = []

    class Collector(BaseHTTPRequestHandler):
        protocol_version = "HTTP/1.1"

        def do_GET(self):
            clients.append(self.client_address)
            self.send_response(204)
            self.end_headers()

    with ThreadingHTTPServer(("127.0.0.1", 0), Collector) as server:
        threading.Thread(target=server.serve_forever, daemon=True).start()
        project.define(
            HOW
            + f"""
import urllib3
pool = urllib3.HTTPConnectionPool("127.0.0.1", {server.server_port})

def work():
    if os.getpid() == IMPORTED_BY:
        wait_for("first began")
        pool.request("GET", "/")
        (HERE / "connected").touch()
    wait_for("never")
{RESTARTED}
def first():
    (HERE / "first began").touch()
    wait_for("connected")

def second():
    files = [open(HERE / f"{{number}}.txt", "w") for number in range(20)]
    pool.request("GET", "/")
    for file in files:
        file.write(how())

schedule.call(first).hourly().in_sequence()
schedule.call(second).hourly().in_sequence()
"""
        )
        project.tick()
        server.shutdown()
    assert project.statuses() == ["succeeded"] * 2
    assert len(set(clients)) == len(clients) == 2
    assert [path.read_text() for path in project.folder.glob("*.txt")] == ["forked"] * 20


@pytest.mark.parametrize(
    "holding",
    [
        "with lock: hold()",
        "lock.acquire()\n    try: hold()\n    finally: lock.release()",
    ],
)
def test_no_run_inherits_a_lock_that_a_thread_of_the_app_holds(project, holding):
    project.define(f"""
import threading
lock = threading.Lock()

def hold():
    (HERE / "held").touch()
    threading.Event().wait()

def work():
    wait_for("first began" if "run" in sys.argv and os.getpid() == IMPORTED_BY else "never")
    {holding}
{HOW}{RESTARTED}
def first():
    (HERE / "first began").touch()
    wait_for("held")

schedule.call(first).hourly().in_sequence()
schedule.call(lambda: mark(lock.acquire(timeout=20))).name("t").hourly().in_sequence()
""")
    project.tick()
    assert project.ledger() == ["True"]


def test_under_gevent_a_tick_does_not_run_out_of_descriptors(project):
    # Without gevent, it needs 135.
    project.define(GEVENT + "for n in range(100): schedule.call(int).name(str(n)).hourly()")
    project.tick(preexec_fn=lambda: resource.setrlimit(resource.RLIMIT_NOFILE, (160, 160)))
    assert project.statuses() == ["succeeded"] * 100


def test_while_a_thread_is_inside_other_code_a_run_gets_a_fresh_interpreter(project):
    (project.folder / "client.py").write_text(
        "import time\ndef send(flag):\n    flag.touch()\n    while True: time.sleep(1)\n"
    )
    work = "import client\ndef work(): client.send(HERE / 'sending')"
    project.define(work + RESTARTED + "wait_for('sending')" + REPORT)
    project.tick()
    assert project.ledger() == ["fresh"]


@pytest.mark.parametrize(
    ("at_import", "cause"),
    [
        (
            "import prometheus_client as p; server = p.start_http_server(0, '127.0.0.1')",
            "prometheus_client opens a socket and keeps it open when the app is imported",
        ),
        (
            "from apscheduler.schedulers.background import BackgroundScheduler as B; B().start()",
            "apscheduler starts the thread 'APScheduler' when the app is imported",
        ),
        (
            "import concurrent.futures as c; p = c.ThreadPoolExecutor(1, 'mail'); p.submit(int)",
            "the app starts the thread 'mail_0' when it is imported",
        ),
        (
            "import socket; app.config['PAIR'] = socket.socketpair()",
            "the app opens a socket and keeps it open when it is imported",
        ),
        (GEVENT + "gevent.spawn(wait_for)", "the app spawns a gevent greenlet"),
        (GEVENT + OPENTELEMETRY, "opentelemetry spawns a gevent greenlet"),
        (
            "def work():\n    with threading.Lock(): mark('in'); wait_for()"
            + RESTARTED
            + "wait_for('ledger')",
            "inside a `with` or a `try`, where it may hold a lock, when it is imported",
        ),
        ("import numpy; dice = numpy.random.default_rng()", "makes a generator of numpy.random"),
    ],
)
def test_doctor_names_what_forbids_a_fork_and_what_that_costs(project, at_import, cause):
    project.define(at_import + REPORT)
    findings = json.loads(project.cli("doctor", "--json", code=1).stdout)
    (message,) = [each["message"] for each in findings if each["code"] == "cannot_fork"]
    assert cause in message
    assert float(message.partition("A boot takes about ")[2].split()[0]) > 0
