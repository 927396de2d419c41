import pytest
import tzlocal
from click.testing import CliRunner

from scheduler_core.cli.crontab import import_command

CRONTAB = "A=1\n# پشتیبان‌گیری\n30 2 * * * backup --all\n"


@pytest.mark.parametrize(
    "saved",
    [
        CRONTAB.replace("\n", "\r\n"),
        CRONTAB.replace("\n", "  \n\t"),
        CRONTAB.replace("30 2 * * * ", "30\t2  *\t* *\t\t"),
        CRONTAB.rstrip(),
        CRONTAB.replace("* ", "*\xa0"),
        f"\ufeff{CRONTAB}",
    ],
)
def test_a_crontab_is_read_however_it_was_saved(saved, imported):
    assert imported(saved).stdout == imported(CRONTAB).stdout
    assert imported(saved).tasks[0].description == "پشتیبان‌گیری"


def test_a_job_at_reboot_runs_at_startup(imported):
    result = imported("# Warms the cache\n@REBOOT /srv/warm --all\n")
    [task] = result.tasks
    assert ".at_startup()" in result.stdout
    assert (task.target, task.description) == ("/srv/warm --all", "Warms the cache")
    assert task.startup and not (task.timetable or task.error)


def test_bytes_that_are_not_utf8_reach_the_command_unchanged(imported):
    [task] = imported(b"# caf\xe9\n@daily ls caf\xe9\n").tasks
    assert task.target.encode(errors="surrogateescape") == b"ls caf\xe9"


def test_only_the_prose_right_above_a_job_describes_it(imported):
    result = imported(
        "# Edit this file.\n# m h  dom mon dow   command\n@daily one\n"
        "# Retired\n#0 3 * * * old\n# --- Sends the\n# digest ---\n@daily two\n@daily three\n"
    )
    assert [task.description for task in result.tasks] == [None, "Sends the digest", None]
    assert "# 0 3 * * * old" in result.stdout


@pytest.mark.parametrize(
    ("line", "reason"),
    [
        ("@fortnightly start", "not a time on the clock"),
        ("{{ minute }} 3 * * * sync", "template placeholder"),
        ("0 3 * * * <%= @root %>/sync", "template placeholder"),
        ("61 * * * * sync", "not a minute"),
        ("0 22-2 * * * sync", "runs backwards"),
        ("0 0 31 2 * sync", "never comes"),
        ("0 0 3 * * * sync", "more than five time fields"),
        ("0 3 * * *", "five time fields"),
        ("0 3 * * * sync \\", "join the lines"),
        ("0 3 * * * root sync", "--system"),
        ("export A=1", "NAME=value"),
        ("A='open", "quoted value"),
        ("no crontab for deploy", "not a comment, a variable or a job"),
    ],
)
def test_a_line_that_cannot_be_converted_is_accounted_for(line, reason, imported):
    result = imported(f"@daily before\n{line}\n@daily after\n")
    assert result.exit_code == 1
    assert [task.name for task in result.tasks] == ["before", "after"]
    assert "# Line 2 was not converted" in result.stdout
    assert line in result.stdout
    assert reason in result.stdout
    assert reason in result.stderr


def test_a_job_is_not_converted_without_a_variable_that_it_needs(imported):
    result = imported("DIR={{ dir }}\n@daily ls $DIR/\n@daily other\nCRON_TZ=Mars\n@daily late")
    assert [task.name for task in result.tasks] == ["other"]
    assert "Line 2: it needs DIR" in result.stderr
    assert "Line 5: it needs CRON_TZ" in result.stderr


def test_go_templates_are_not_placeholders(imported):
    assert imported("@daily docker ps --format '{{.ID}} {{json .}}'").exit_code == 0


@pytest.mark.parametrize(
    ("crontab", "note"),
    [
        ("@daily tar cf $(date +%F).tar .", "bare %"),
        ("0 3 * * sat-sun sync", "never runs on sat-sun"),
        ("*/90 * * * * sync", "first value alone"),
        ("TZ=Asia/Tehran\n@daily sync", "does not move their times"),
    ],
)
def test_a_trap_of_crons_is_pointed_out(crontab, note, imported):
    result = imported(crontab)
    assert (result.exit_code, len(result.tasks)) == (0, 1)
    assert note in result.stdout


def test_tickboards_own_line_is_left_out(imported):
    result = imported(
        "* * * * * cd /srv/shop && .venv/bin/flask --app shop schedule run --quiet\n"
        "* * * * * php artisan schedule:run\n"
    )
    assert (result.exit_code, [task.name for task in result.tasks]) == (0, ["artisan-schedule:run"])
    assert "still run until you remove them" in result.stderr


@pytest.mark.parametrize(
    "text", ['"); print(1) #', "'''", '\\"', "a\x0cb\x85c\u2028d", "\x1b[31m", "{x}", "\u202e'\""]
)
def test_text_stays_text(text, imported):
    result = imported(f"# coding: utf-7 {text}\n\nA=a{text}a\n@never {text}\n@daily a {text} z\n")
    [task] = result.tasks
    assert (task.target, task.env) == (f"a {text} z", {"A": f"a{text}a"})
    assert result.stdout.replace("\n", "").isprintable()


@pytest.mark.parametrize(
    ("data", "cause"),
    [
        (b"#" * 1_000_001, "over 1 MB"),
        (CRONTAB.encode("utf-16"), "Save it as UTF-8"),
        (b"A=" + b"a" * 500_000 + b"\n@daily a" * 200, "too many variables"),
    ],
    ids=["large", "utf-16", "repetitive"],
)
def test_a_file_that_is_no_crontab_is_refused(data, cause, imported):
    result = imported(data)
    assert (result.exit_code, result.stdout) == (1, "")
    assert cause in result.stderr


def test_a_named_file_is_read_in_the_machines_zone(tmp_path, monkeypatch):
    monkeypatch.setattr(tzlocal, "get_localzone_name", lambda: "Asia/Tehran")
    (tmp_path / "crontab").write_text("@daily sync\n")
    result = CliRunner().invoke(import_command, [str(tmp_path / "crontab")])
    assert '.timezone("Asia/Tehran")' in result.stdout
