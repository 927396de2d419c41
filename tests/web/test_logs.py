import html
import re

import pytest

from scheduler_core.web.ansi import to_html
from tests.support.dashboard import HTMX, add_output, record

LONG = "".join(f"سطر {number}\n" for number in range(40_000))

NUMBERED = "".join(f"line {number:04}\n" for number in range(1, 1001)).encode()


def lines_of(markup):
    return html.unescape(re.sub("<.*?>", "", markup))


def chosen(answer):
    """The line that the panel highlights."""
    return lines_of(re.search('aria-current="true".*?>(.*)', answer["html"])[1])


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
        ("\x1b[31ma\nb\n", '<span class="fg1">a</span>\n<span class="fg1">b</span>\n'),
    ],
)
def test_colour_codes_become_classes(text, expected):
    assert to_html(text)[0] == expected


def test_a_colour_carries_over_to_the_next_page_and_nothing_else_does():
    _, style = to_html("\x1b[31ma")
    assert to_html("b", f'{style} "><i')[0] == '<span class="fg1">b</span>'


def test_a_link_escape_makes_no_link(client_of, project):
    record(project.store, "a", "02:00", printed=b"\x1b]8;;javascript:go()\x07here\x1b]8;;\x07")
    assert client_of().get("/runs/1/log").json["html"] == '<span data-at="0" data-n="1">here</span>'


def test_reading_forwards_gives_every_byte_once(client_of, project):
    client = client_of()
    record(project.store, "a", "02:00", printed=LONG.encode())
    pieces = [client.get("/runs/1/log").json]
    while pieces[-1]["behind"]:
        pieces.append(client.get("/runs/1/log", offset=pieces[-1]["next"]).json)
    assert len(pieces) > 3
    assert "".join(lines_of(piece["html"]) for piece in pieces) == LONG


@pytest.mark.parametrize("printed", [LONG, "ع" * 200_001], ids=["lines", "one line"])
@pytest.mark.parametrize("cap", [2**22, 300_001, 2048])
def test_reading_backwards_gives_what_the_download_has(client_of, project, printed, cap):
    client = client_of()
    record(project.store, "a", "02:00", printed=printed.encode(), cap=cap)
    shown, before = "", len(printed.encode())
    while before:
        piece = client.get("/runs/1/log", before=before).json
        assert piece["start"] < before
        shown, before = lines_of(piece["html"]) + shown, piece["start"]
    download = client.get("/runs/1/download")
    assert download.headers["Content-Disposition"] == "attachment; filename=run-1.log"
    # The download gives the cut a line of its own, as the page does with an element.
    assert shown == download.data.decode(errors="replace").replace("\n[…", "[…")
    assert (shown == printed) if cap == 2**22 else shown.count("bytes left out") == 1


def test_the_download_is_what_the_task_wrote(client_of, project):
    printed = b"10%\r100%\r\n\x1b[31mred\x1b[0m \xff\0\x07 \xe2\x82"
    record(project.store, "a", "02:00", printed=printed)
    assert client_of().get("/runs/1/download").data == printed


def test_next_and_previous_wrap_round_and_the_cut_is_named(client_of, project):
    client = client_of()
    record(project.store, "a", "02:00", printed=NUMBERED, cap=4100)
    at, steps = None, []
    for go in ("first", "previous", "previous", "next", "next", "next", "next"):
        answer = client.get("/runs/1/search", q="00", go=go, at=at).json
        at = answer["at"]
        steps.append((answer["words"], chosen(answer)))
    assert steps[:3] == [
        ("Match 1 of 103.", "line 0001"),
        ("Match 103 of 103.", "line 1000"),
        ("Match 102 of 103.", "line 0900"),
    ]
    assert steps[3:5] == [steps[1], steps[0]]
    assert "6,000 bytes in its middle were not kept and were not searched" in answer["cut"]
    assert client.get("/runs/1/search", q="00", at=at).json["words"] == "Match 3 of 103."
    assert "No match. The log was cut" in client.read("/runs/1", q="line 0500")


def test_a_match_is_marked_across_colours_and_stays_text(client_of, project):
    record(project.store, "a", "02:00", printed=b'x <b \x1b[31ma="1">\x1b[0m <B A="1">')
    markup = client_of().get("/runs/1", q='<b a="1">').text
    assert '<mark id="found">&lt;b <span class="fg1">a=&#34;1&#34;&gt;</span></mark>' in markup
    assert "<mark>&lt;B A=&#34;1&#34;&gt;</mark>" in markup
    assert "<b a" not in markup.lower()


def test_of_an_enormous_line_only_the_part_round_the_match_is_sent(client_of, project):
    client = client_of()
    record(project.store, "a", "02:00", printed=("é" * 300_000 + "needle").encode() * 2)
    answer = client.get("/runs/1/search", q="éNEEDLEé").json
    assert (answer["words"], answer["at"]) == ("Match 1 of 1.", 599_998)
    assert re.fullmatch("é{100,5000}needleé{100,5000}", lines_of(answer["html"]))
    assert client.get("/runs/1/search", q="é", at=500_000).json["html"].count("<mark") == 200


def test_a_link_keeps_its_line_until_the_cap_drops_it_and_then_says_so(client_of, project):
    client = client_of()
    run = record(project.store, "a", "02:00", "running", printed=NUMBERED[:3900], cap=4100)
    before = client.get("/runs/1/search", line=380).json
    assert 'data-n="380"' in before["html"] and not before["cut"]
    run = add_output(project.store, run, NUMBERED[3900:5000], 4100)
    after = client.get("/runs/1/search", at=before["at"]).json
    assert chosen(before) == chosen(after) == "line 0380"
    assert "data-n" not in after["html"]
    add_output(project.store, run, NUMBERED[5000:], 4100)
    dropped = client.get("/runs/1/search", at=before["at"]).json
    assert dropped["words"] == "That line was dropped."
    assert chosen(dropped) == "[… 6,000 bytes left out …]"
    assert "Line 380 is past the cut" in client.read("/runs/1", line=380)
    assert "has not reached that line" in client.read("/runs/1", at=10**15)


@pytest.mark.parametrize("query", [{"q": "x" * 201}, {"q": "a\nb"}, {"line": 0}, {"context": 1001}])
def test_a_search_that_cannot_be_used_is_refused(client_of, project, query):
    record(project.store, "a", "02:00", printed=b"a\nb")
    assert client_of().get("/runs/1", **query).status_code == 400


def test_a_skipped_run_has_no_panel_unless_its_page_had_one_already(client_of, project):
    client, refresh = client_of(), {**HTMX, "HX-Target": "page"}
    record(project.store, "a", "02:00", "skipped")
    assert 'id="output"' not in client.get("/runs/1").text
    assert 'id="output"' not in client.get("/runs/1", refresh).text
    assert 'id="output"' in client.get("/runs/1", {**refresh, "X-Log-Panel": "true"}).text
