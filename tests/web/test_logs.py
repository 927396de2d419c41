import html

import pytest

from scheduler_core.web.ansi import to_html
from tests.support.dashboard import record

LONG = "".join(f"سطر {number}\n" for number in range(40_000))


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        ("\x1b[1;31m<b>\x1b[0m&", '<span class="bold fg1">&lt;b&gt;</span>&amp;'),
        ("\x1b[31m\x1b[92ma\x1b[39mb", '<span class="fg10">a</span>b'),
        ("\x1b[44;4ma\x1b[mb", '<span class="bg4 underline">a</span>b'),
        ("\x1b[38;5;196ma", '<span class="fg1">a</span>'),
        ("\x1b[38;2;10;200;20;1ma", '<span class="fg2 bold">a</span>'),
        ("\x1b[38:2::0:0:255ma", '<span class="fg4">a</span>'),
        ("\x1b[999;5ma", "a"),
    ],
)
def test_colour_codes_become_classes(text, expected):
    assert to_html(text)[0] == expected


def test_a_colour_carries_over_to_the_next_page_and_nothing_else_does():
    _, style = to_html("\x1b[31ma")
    assert to_html("b", f'{style} "><i')[0] == '<span class="fg1">b</span>'


def test_a_link_escape_makes_no_link(client_of, project):
    record(project.store, "a", "02:00", printed=b"\x1b]8;;javascript:go()\x07here\x1b]8;;\x07")
    assert client_of().get("/runs/1/log").json["html"] == "here"


def test_reading_forwards_gives_every_byte_once(client_of, project):
    client = client_of()
    record(project.store, "a", "02:00", printed=LONG.encode())
    pieces = [client.get("/runs/1/log").json]
    while not pieces[-1]["ended"]:
        pieces.append(client.get("/runs/1/log", offset=pieces[-1]["next"]).json)
    assert len(pieces) > 3
    assert "".join(piece["html"] for piece in pieces) == LONG


@pytest.mark.parametrize("printed", [LONG, "ع" * 200_001], ids=["lines", "one line"])
@pytest.mark.parametrize("cap", [2**22, 300_001, 2048])
def test_reading_backwards_gives_what_the_download_has(client_of, project, printed, cap):
    client = client_of()
    record(project.store, "a", "02:00", printed=printed.encode(), cap=cap)
    shown, before = "", len(printed.encode())
    while before:
        piece = client.get("/runs/1/log", before=before).json
        assert piece["start"] < before
        shown, before = html.unescape(piece["html"]) + shown, piece["start"]
    download = client.get("/runs/1/download")
    assert download.headers["Content-Disposition"] == "attachment; filename=run-1.log"
    assert shown == download.text
    assert (shown == printed) if cap == 2**22 else shown.count("bytes left out") == 1
