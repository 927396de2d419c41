"""Searching a log and addressing its lines, against a slow and plain reading of the same bytes."""

import random
import re

import pytest
from sqlalchemy import func, select

from scheduler_core.runner.log_text import readable, without_colours
from scheduler_core.runs import log_search
from scheduler_core.runs.log_lines import column_after, lines_around, lines_before, lines_from
from scheduler_core.runs.log_query import Query
from scheduler_core.runs.log_search import Search
from scheduler_core.runs.stored_log import NoSuchLineError, StoredLog
from scheduler_core.store import output, tables
from tests.support.dashboard import add_output, record

ATOMS = [
    *(text.encode() for text in ("a", "a", "A", "b", "ab ", "é", "É", "Σ", "ς", "😀", ".", "<")),
    *(b"\n", b"\n", b"\r\n", b"\r", b"\xff", b"\xe2\x82", b"\0", b"\x07", b"\x1b[31m", b"\x1b[0m"),
    *(b"\x1b[2K", b"\x1b]0;a title\x07", b"\x1b[38;2;100;100;100;48;2;200;200;200m"),
]
QUERIES = ("a", "aa", "AB", "é", "aσ", "😀", ".", "\ufffd", "a\ufffd", "title", "31m")


def seen(data):
    return without_colours(readable(data.decode(errors="replace")))


def random_log(store, seed):
    """Written in pieces of any size, and cut one time in two. Returns the run and what is kept."""
    draw = random.Random(seed)
    atoms = ATOMS if seed % 5 else [atom for atom in ATOMS if b"\n" not in atom and atom != b"\r"]
    printed, cap = b"".join(draw.choices(atoms, k=250)), draw.choice((700, 2**20))
    run = record(store, f"task {seed}", "02:00")
    while run.output_size < len(printed):
        size = run.output_size
        run = add_output(store, run, printed[size : size + draw.randint(1, 400)], cap)
    ranges = output.Cap.of(cap).kept_ranges(0, len(printed))
    if ranges[0][1] == ranges[-1][0]:
        return run, [(0, printed)]
    return run, [(first, printed[first:stop]) for first, stop in ranges]


def plain_lines(kept):
    """Each line's address, number and text."""
    lines = []
    for start, data in kept:
        for index, raw in enumerate(re.finditer(b"[^\n]*\n|[^\n]+", data)):
            lines.append((start + raw.start(), None if start else index + 1, seen(raw[0])))
    return lines


def as_plain(lines):
    return [(at, number, without_colours(text)) for at, number, text in lines if at is not None]


def test_every_match_is_counted_found_and_found_again_by_its_address(project, monkeypatch):
    monkeypatch.setattr(log_search, "_BLOCK", 60)
    for seed in range(30):
        run, kept = random_log(project.store, seed)
        lines = plain_lines(kept)
        with project.store.read() as tx:
            log = StoredLog(tx, run)
            for text in QUERIES:
                pattern, found = re.compile(re.escape(text), re.I), Search(log, Query(text))
                expected = [
                    (at, m.start()) for at, _, line in lines for m in pattern.finditer(line)
                ]
                assert found.total == len(expected), (seed, text)
                for number, (start, column) in enumerate(expected, 1):
                    at = found.address_of(number)
                    assert column_after(log.stretches(start, at + 1)[0].data[:-1]) == column
                    assert found.count_to(at) == (number - 1, number), (seed, text)


@pytest.mark.parametrize("context", [0, 1, 7])
def test_matching_lines_are_listed_with_their_context(project, monkeypatch, context):
    monkeypatch.setattr(log_search, "_BLOCK", 20)
    for seed in range(20):
        run, kept = random_log(project.store, seed)
        lines = plain_lines(kept[:1]) + [None] * len(kept[1:]) + plain_lines(kept[1:])
        matches = [n for n, line in enumerate(lines) if line and "😀a" in line[2].lower()]
        near = [n for n in range(len(lines)) if any(abs(n - m) <= context for m in matches)]
        with project.store.read() as tx:
            found = Search(StoredLog(tx, run), Query("😀a"))
        listed = list(found.lines(context))
        assert as_plain(x.line for x in listed if x) == [lines[n] for n in near if lines[n]], seed
        assert listed.count(None) == sum(n + 1 not in near for n in near[:-1]), seed
        paged, offset = [], 0
        while offset is not None:
            page, offset = found.page(context, offset, 1)
            paged += [line.at for line, is_match in page if is_match]
        assert paged == [lines[n][0] for n in matches]


def test_windows_give_every_line_once_with_no_false_number(project):
    for seed in (seed for seed in range(25) if seed % 5):
        run, kept = random_log(project.store, seed)
        lines = plain_lines(kept)
        with project.store.read() as tx:
            log = StoredLog(tx, run)
            forwards, backwards = (
                [lines_from(log, 0, 3, 500, 1)],
                [lines_before(log, 10**6, 3, 500)],
            )
            while not (last := forwards[-1]).is_last:
                forwards.append(lines_from(log, last.stop, 3, 500, last.next_number))
            while start := backwards[0].start:
                backwards.insert(0, lines_before(log, start, 3, 500))
            for windows in (forwards, backwards):
                read = [line for window in windows for line in window.lines]
                assert as_plain(read) == lines, seed
                assert len(read) - len(lines) == len(kept) - 1
            for at, number, text in lines:
                assert log.find_line(number, at) == at
                assert as_plain(lines_around(log, at, 0).lines) == [(at, number, text)], seed


@pytest.mark.parametrize(
    ("text", "printed", "counts"),
    [
        ("ОШИБКА", "ошибка Ошибка ОШИБКА", (3, 1)),
        ("οδος", "ΟΔΟΣ οδος", (2, 1)),
        ("istanbul", "İSTANBUL Istanbul", (2, 0)),
        ("Straße", "STRAẞE straße", (2, 0)),
        ("a.*[b]", "a.*[b] axb", (1, 1)),
        ("caf\udce9", "caf\udce9 café", (1, 1)),
        ("10%", "10%\r100%\n", (0, 0)),
        ("done", "\x1b[32mdone\r\x1b[0m\n", (1, 1)),
    ],
    ids=range(8),
)
def test_what_matches_without_and_with_case(project, text, printed, counts):
    run = record(project.store, "a", "02:00", printed=printed.encode(errors="surrogateescape"))
    with project.store.read() as tx:
        searches = [Search(StoredLog(tx, run), Query(text, match_case=x)) for x in (False, True)]
    assert tuple(search.total for search in searches) == counts


def test_an_address_outlasts_a_cut_and_small_rows_are_joined(each_database, monkeypatch):
    monkeypatch.setattr(output, "_JOINED", 256)
    store = each_database.store
    run, addresses = record(store, "a", "02:00", "running"), {}
    for number in range(1, 101):
        addresses[number] = run.output_size
        run = add_output(store, run, f"this is line {number:16}\n".encode(), 1800)
    with store.read() as tx:
        log = StoredLog(tx, run)
        assert log.gaps == [(450, 1750)]
        assert tx.connection.scalar(select(func.count()).select_from(tables.output)) < 25
        assert Search(log, Query("this is")).total == 15 + 41
        for number, shown in ((15, 15), (60, None)):
            (line,) = lines_around(log, log.find_line(None, addresses[number]), 0).lines
            assert (line.number, line.text.split()[-1]) == (shown, str(number))
        with pytest.raises(NoSuchLineError, match="dropped"):
            log.find_line(None, addresses[30])
        with pytest.raises(NoSuchLineError, match="no numbers"):
            log.find_line(60, None)
        with pytest.raises(NoSuchLineError, match="not reached"):
            log.find_line(None, run.output_size)
