"""What a run prints: how it is stored, capped, followed and copied to files."""

import os
import stat
from pathlib import Path

import psutil
import pytest

from scheduler_core.runner.log_text import read_page, readable
from tests.support.waiting import wait_until


@pytest.mark.parametrize(
    ("printed", "shown"),
    [
        ("a\r\nb\r\n", "a\nb\n"),
        ("10%\r50%\r100%\ndone\n", "100%\ndone\n"),
        ("\r10%\r100%\r", "100%"),
        ("a\0b\x1bc", "a\ufffdb\ufffdc"),
        ("\x1b[31mred\x1b[0m\x1b[2K\x1b[?25l", "\x1b[31mred\x1b[0m"),
        ("\x1b]8;;javascript:alert(1)\x1b\\link\x1b]8;;\x07", "link"),
        ("سلام\u200cها\tok", "سلام\u200cها\tok"),
    ],
)
def test_output_is_made_readable(printed, shown):
    assert readable(printed) == shown


def test_any_bytes_are_stored_and_every_page_size_reads_the_same(each_database):
    project = each_database
    project.define(r"""
        data = "é€😀 \x1b[1;31mred\x1b[0m\r\n".encode() * 3 + b"\xff\x00 end \xe2\x82"
        schedule.call(os.write, 1, data).name("t").hourly()
    """)
    project.tick()
    (run,) = project.runs()
    expected = "é€😀 \x1b[1;31mred\x1b[0m\n" * 3 + "\ufffd\ufffd end \ufffd"
    for size in range(8, 30):
        pages = []
        with project.store.read() as tx:
            while not (pages and pages[-1].is_last):
                pages.append(read_page(tx, run, pages[-1].next_offset if pages else 0, size))
        assert "".join(page.text for page in pages) == expected


def test_output_is_tailed_while_the_run_lives_and_a_split_character_waits(project):
    project.define(r"""
        @schedule.task().name("t").hourly()
        def halves():
            os.write(1, b"first\n\xe2\x82")
            linger()
            os.write(1, b"\xac\n")
    """)
    project.spawn("run")
    project.lingering()
    following = project.spawn("logs", "t", "--follow")
    assert following.stdout.readline() == "first\n"
    project.release()
    assert following.stdout.read() == "€\n"
    assert following.wait() == 0


def test_the_cap_keeps_head_and_tail_and_the_output_file_gets_everything(each_database):
    project = each_database
    project.env["SCHEDULE_MAX_OUTPUT"] = "400 KiB"
    project.define("""
        line = "seq 100000; echo pid 0 >> ledger; until [ -e go ]; do sleep 0.05; done"
        line += "; seq 100001 130000"
        schedule.exec(line).name("t").hourly().send_output_to("logs/all.txt")
    """)
    tick = project.spawn("run")
    project.lingering()
    wait_until(lambda: project.runs()[0].output_size > 500_000)
    project.release()
    assert tick.wait() == 0
    whole = "".join(f"{n}\n" for n in range(1, 130_001))
    assert (project.folder / "logs/all.txt").read_text() == whole
    log = project.cli("logs", "t").stdout
    head, rest = log.split("\n[… ")
    left_out, tail = rest.split(" bytes left out …]\n")
    assert head.startswith("1\n2\n") and whole.startswith(head)
    assert tail.endswith("\n130000\n") and whole.endswith(tail)
    assert len(head) + int(left_out.replace(",", "")) + len(tail) == len(whole)
    assert 390 * 1024 < len(log.encode()) <= 400 * 1024


def test_a_gigabyte_on_one_line_costs_neither_memory_nor_disk_nor_the_neighbours(project):
    project.define(r"""
        @schedule.task().name("loud").hourly()
        def loud():
            for _ in range(1024):
                os.write(1, b"x" * 2**20)
            print("the end")
            linger()

        schedule.exec("true").name("neighbour").hourly()
    """)
    tick = project.spawn("run")
    project.lingering()
    wait_until(lambda: project.runs("loud")[0].output_size > 2**30)
    (run,) = project.runs("loud")
    wait_until(lambda: os.stat(run.spool).st_blocks * 512 < 16 * 2**20)
    assert psutil.Process(tick.pid).memory_info().rss < 100 * 2**20
    wait_until(lambda: project.statuses("neighbour") == ["succeeded"])
    log = project.output(run)
    assert len(log.encode()) <= 5 * 2**20
    assert log.endswith("xthe end\n")


def test_send_replaces_append_adds_and_a_bad_path_is_only_noted(project):
    project.define("""
        (schedule.call(lambda: print(os.environ["SCHEDULE_SLOT"][11:16])).name("t").every_minute()
            .append_output_to("all.log"))
        schedule.exec("echo once").every_minute().send_output_to("last.log")
        schedule.exec("true").every_minute().append_output_to("app.py/impossible")
    """)
    project.tick()
    project.tick("03:01")
    assert (project.folder / "all.log").read_text() == "03:00\n03:01\n"
    assert (project.folder / "last.log").read_text() == "once\n"
    assert project.statuses("true") == ["succeeded"] * 2
    assert "cannot be written" in project.runs("true")[0].notes[0]


def test_output_to_dev_stdout_is_added_to_the_ticks_own(project):
    project.define('schedule.exec("echo hello").hourly().send_output_to("/dev/stdout")')
    log = project.folder / "cron.log"
    log.write_text("earlier\n")
    with log.open("a") as stdout:
        project.cli("run", "--quiet", stdout=stdout)
    assert log.read_text() == "earlier\nhello\n"
    assert project.output(project.runs()[0]) == "hello\n"


@pytest.mark.skipif(not Path("/dev/full").exists(), reason="needs /dev/full")
def test_a_full_disk_under_an_output_file_does_not_fail_the_task(project):
    project.define('schedule.exec("seq 100000").hourly().append_output_to("/dev/full")')
    project.tick()
    (run,) = project.runs()
    assert (run.status, run.notes) == (
        "succeeded",
        ["Some output could not be written. Is a disk full?"],
    )
    assert project.output(run).endswith("\n100000\n")


def test_state_files_are_for_their_owner_only(project):
    project.define("schedule.call(linger).hourly()")
    project.spawn("run", umask=0)
    project.lingering()
    project.runs()
    state = project.folder / "instance"
    modes = {path.name: stat.S_IMODE(path.stat().st_mode) for path in (state, *state.rglob("*"))}
    assert len(modes) >= 5
    assert set(modes.values()) == {0o600, 0o700}, modes
