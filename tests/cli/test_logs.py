"""`logs`: searching, one line, and the bytes as they were written."""

import pytest

from tests.support.dashboard import record

PRINTED = "".join(f"line {number:04}\n" for number in range(1, 1001)).encode()
CUT = "The log was cut: 6,000 bytes in its middle were not kept"


@pytest.fixture
def logs(project):
    project.define("")
    record(project.store, "a", "02:00", printed=PRINTED, cap=4100)
    app = project.load_app()
    yield lambda *arguments: app.test_cli_runner().invoke(args=["schedule", "logs", *arguments])
    app.extensions["scheduler"].engine().store.close()


def test_a_search_prints_lines_with_labels_that_line_takes(logs):
    result = logs("a", "--search", "E 0001", "--context", "1")
    assert result.exit_code == 0
    assert result.output == (
        f"1:line 0001\n2-line 0002\n1 match in run 1. {CUT} and were not searched.\n"
    )
    assert logs("a", "--grep", "800", "-C", "1").output.startswith(
        "@7980-line 0799\n@7990:line 0800\n@8000-line 0801\n"
    )
    assert "22-line 0022\n--\n" in logs("a", "--grep", "21", "-C", "1").output
    assert logs("a", "--line", "@7995").output == "@7990:line 0800\n"
    assert logs("a", "--line", "2", "-C", "1").output == "1-line 0001\n2:line 0002\n3-line 0003\n"


@pytest.mark.parametrize(
    ("arguments", "code", "words"),
    [
        ((), 0, CUT),
        (("--search", "LINE", "--match-case"), 1, "No match in run 1."),
        (("--line", "@5000"), 1, f"That line was dropped. {CUT}"),
        (("--line", "500"), 1, "past the cut"),
        (("--line", "0"), 2, "such as @4096"),
        (("--search", ""), 2, "1 to 200 characters"),
        (("--search", "a", "--follow"), 2, "--follow"),
        (("--context", "1"), 2, "needs --search or --line"),
    ],
)
def test_what_is_missing_or_wrong_is_said(logs, arguments, code, words):
    result = logs("a", *arguments)
    assert result.exit_code == code
    assert words in result.output


def test_raw_gives_the_bytes(logs, project):
    printed = b"10%\r100%\r\n\x1b[31mred\x1b[0m \xff\0"
    record(project.store, "b", "02:00", printed=printed)
    assert logs("b", "--raw", "--follow").stdout_bytes == printed
