"""Any text is stored and comes back, whatever the URL and the database say of encodings."""

import pytest
from sqlalchemy import literal, select

from scheduler_core.store import bulk, history, output, plans, runs, tables
from scheduler_core.store.models import Run
from scheduler_core.store.output import Cap, Piece
from scheduler_core.store.types import Words
from tests.store.drivers import MYSQL, POSTGRESQL, ask
from tests.support.project import Project

# The long ones differ in their last character only.
NAMES = ["café €", "backup 🎉", "backup 🚀", "\x1a01f389 \\x", "🎉" * 255, "🎉" * 254 + "表"]


def in_encoding(name):
    return f"ENCODING '{name}' TEMPLATE template0"


def assert_text_comes_back(store):
    printed = "🎉\0".encode() + b"\xff'\\"
    for name in NAMES:
        with store.write() as tx:
            task_id = plans.task_ids(tx, NAMES)[name]
            run = Run(name, 0, task_id, "", None, tx.now, 1, "manual", "failed")
            (run,) = runs.add(tx, [run._replace(reason="🔥" * 3000, notes=["🔥\0", "\udcff"])])
            output.append(tx, run.id, [Piece(0, printed)], Cap.of(2**20))
        with store.read() as tx:
            (run,) = history.page_of_runs(tx, 10, name=name)
            assert (run.name, run.reason, run.notes) == (name, "🔥" * 2000, ["🔥\0", "?"])
            assert output.read(tx, run.id, 0, 100).data == printed
    names = [f"{n:02}{NAMES[n % len(NAMES)]}"[:255] for n in range(30)]
    assert_text_comes_back_in_bulk(store, names)


def assert_text_comes_back_in_bulk(store, names):
    with store.write() as tx:
        added = runs.add(
            tx,
            [
                Run(name, 0, n, "", tx.now, tx.now, 1, "schedule", "missed", name, notes=[name])
                for name, n in plans.task_ids(tx, names).items()
            ],
        )
        bulk.update_by_id(tx, tables.runs, {run.id: {"host": run.name} for run in added})
        stored = runs.by_id(tx, [run.id for run in added]).values()
    assert sorted((run.name, run.requested_by, run.host, *run.notes) for run in stored) == [
        (name,) * 4 for name in sorted(names)
    ]


@pytest.mark.parametrize("scheme", POSTGRESQL)
def test_text_that_has_a_meaning_in_an_array(new_url, open_store, scheme):
    store = open_store(new_url(scheme))
    for group, words in enumerate([["null", "Null"], ["{a,b}", 'a"b', " ", "\\", "a;b"]]):
        assert_text_comes_back_in_bulk(store, [*words, *(f"{group} {n}" for n in range(30))])


@pytest.mark.parametrize("scheme", MYSQL)
@pytest.mark.parametrize(
    "query",
    [
        "charset=utf8",
        "charset=utf8mb3&collation=utf8mb3_general_ci",
        "charset=latin1&use_unicode=0",
    ],
)
def test_on_mysql(new_url, open_store, scheme, query):
    assert_text_comes_back(open_store(new_url(scheme, query, options="CHARACTER SET latin1")))


def test_after_a_command_that_changes_the_character_set(new_url, open_store):
    assert_text_comes_back(open_store(new_url("mysql", "init_command=SET+NAMES+latin1")))


@pytest.mark.parametrize("scheme", POSTGRESQL)
@pytest.mark.parametrize(
    ("encoding", "query"),
    [
        ("UTF8", "client_encoding=latin1"),
        ("SQL_ASCII", ""),
        ("LATIN1", ""),
        ("WIN1252", "charset=utf8"),
        ("EUC_JP", ""),
    ],
)
def test_on_postgresql(new_url, open_store, scheme, encoding, query):
    assert_text_comes_back(open_store(new_url(scheme, query, options=in_encoding(encoding))))


@pytest.mark.parametrize(
    ("encoding", "name"),
    [
        ("LATIN1", "café"),
        ("EUC_JP", "請求書「月次」"),
        ("EUC_JIS_2004", "請求書「月次」"),
        ("EUC_KR", "백업"),
        ("EUC_CN", "备份"),
    ],
)
def test_what_a_database_can_hold_is_stored_as_it_is(new_url, open_store, encoding, name):
    store = open_store(new_url("postgresql", options=in_encoding(encoding)))
    with store.write() as tx:
        plans.task_ids(tx, [name])
    assert ask(store, "SELECT name FROM schedule_tasks") == name

    characters = "".join(map(chr, [*range(1, 0xD800), *range(0xE000, 0x2B000)]))
    with store.read() as tx:
        text = literal(characters, Words(len(characters)))
        assert tx.connection.scalar(select(text)) == characters


@pytest.mark.parametrize(
    ("scheme", "query", "options"),
    [("mysql+mysqldb", "charset=utf8", ""), ("postgresql+psycopg2", "", in_encoding("LATIN1"))],
)
def test_an_emoji_stops_no_tick(new_url, tmp_path, scheme, query, options):
    project = Project(tmp_path, new_url(scheme, query, options=options))
    try:
        project.define("""
            schedule.call(print, "🎉").name("party 🎉").every_minute().without_overlapping()
            schedule.call(print).name("plain").every_minute()
        """)
        project.tick()
        assert [(run.name, run.status) for run in project.runs()] == [
            ("party 🎉", "succeeded"),
            ("plain", "succeeded"),
        ]
        assert project.cli("logs", "party 🎉").stdout == "🎉\n"
    finally:
        project.close()
