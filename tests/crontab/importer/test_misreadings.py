"""Lines that cron would read otherwise than their writer meant."""

import pytest
import tzlocal

from scheduler_core.crontab.machine import machine_timezone


@pytest.mark.parametrize(
    ("line", "reason"),
    [
        ("0 0 12 * * MON report", 'that is "0 12 * * MON"'),
        ("0 30 9 * * mon-fri report", 'that is "30 9 * * mon-fri"'),
        ("0 0 12 1 * Sat,Sun report", "more than five time fields"),
        ("0 0 12 * * ? report", 'that is "0 12 * * *"'),
        ("0 15 10 ? * 6L report", "count Sunday as 1"),
        ("0 0 12 ? * FRI#2 2027 report", "in every year"),
        ("0 12 * * ? 2027-2030 report", 'the year, that is "0 12 * * *"'),
        ("*/10 * * * * * report", "every_ten_seconds()"),
        ("0 12 ? * 2 report", "write MON or TUE"),
        ("0 3 * * su -c report", "only 4 of the five"),
        ("0 3 * * /srv/report.sh", "only 4 of the five"),
        ("7 10 cron.weekly run-parts /etc/cron.weekly", "only 2 of the five"),
        ("0 0 1, 15 * * report", "a blank ends a field"),
        ("0 9 * * 1 - 5 report", "a blank ends a field"),
        ("@weekly MON report", "follows the macro"),
        ("@daily 03:00 report", "a time of day"),
        ("@every 5m report", "*/5 * * * *"),
        ("0 3 * * sat/2 report", "cannot skip weeks"),
        ("0 3 */30 * * report", "not every 30 days"),
        ("0 3 * * * Europe/Paris report", "CRON_TZ= on a line above"),
        ("0 3 * * * CRON_TZ=UTC report", "CRON_TZ= on a line above"),
        ("TZ=UTC 0 3 * * * report", "a line of its own"),
        ("0 3 * * * # report", "a comment in place of a command"),
        ("0 3 * * * postgres vacuumdb -a", "--system"),
        ("0 3 * * * deploy /srv/shop/report", "--system"),
        ("0 3 * * * bin /usr/bin/php report.php", "--system"),
        ("0 3 * * * git cd /srv && git gc", "--system"),
        ("\x1b[32m0 3 * * * report\x1b[0m", "colour code"),
        ("CRON_TZ=EST", "America/New_York"),
        ("CRON_TZ=Etc/GMT+3", "behind UTC"),
        ("CRON_TZ=UTC+03:00", "opposite sign"),
    ],
)
def test_a_line_that_was_meant_another_way_is_flagged(line, reason, imported):
    result = imported(line)
    assert (result.exit_code, result.tasks) == (1, [])
    assert reason in result.stderr


@pytest.mark.parametrize(
    ("line", "reason"),
    [
        ("0 0 12 * * MON root report", "more than five time fields"),
        ("0 3 * * root report --all", "only 4 of the five"),
        ("0 3 * * * cd /srv && ./report", "no user"),
        ("0 3 * * * php /srv/report.php", "no user"),
        ("0 3 * * * node /srv/report.js", "no user"),
        ("0 3 * * * tar czf a.tgz /srv", "no user"),
        ("0 3 * * * report.sh weekly", "no user"),
        ("0 3 * * * report >> report.log 2>&1", "no user"),
        ("0 3 * * * /srv/report weekly", "no user"),
        ("0 3 * * * report --all", "add the user"),
    ],
)
def test_a_system_crontab_needs_its_user_column(line, reason, imported):
    result = imported(line, "--system")
    assert (result.exit_code, result.tasks) == (1, [])
    assert reason in result.stderr


@pytest.mark.parametrize(
    "command",
    [
        *("7z a b.7z b", "su -c report", "monit reload", "deploy production", "./MON", "w"),
        *("node /usr/local/bin/report", "git -C /srv gc", "chronic /usr/bin/report", "> big.log"),
        *("TZ=UTC date", "cat /usr/bin/report", "backup --all"),
    ],
)
def test_a_sound_command_is_converted_without_remark(command, imported):
    result = imported(f"0 3 * * * {command}")
    assert [task.target for task in result.tasks] == [command]
    assert "Line 1" not in result.stderr


@pytest.mark.parametrize(
    "line", ["node node /srv/a.js", "git /usr/bin/gc", "jan ./report", "shop > /srv/big.log"]
)
def test_a_user_may_have_the_name_of_a_program_or_a_month(line, imported):
    [task] = imported(f"0 3 * * * {line}", "--system").tasks
    assert f"{task.user} {task.target}" == line


@pytest.mark.parametrize(
    ("crontab", "note"),
    [
        ("* */2 * * * report", "60 times"),
        ("0 3 1-7 * 1 report", "and also on its weekdays"),
        ("A=1 # one\n@daily report", "no comments after a value"),
        ("@daily report\xa0--all", "no-break space"),
        ("@daily alice /srv/report", "if it is a user"),
        ("@daily alice cd /srv && ./report", "if it is a user"),
        ("@daily ddtrace-run python x.py", "if it is a user"),
        ("@daily runitor /usr/local/bin/backup", "if it is a user"),
        ("@daily firejail python3 x.py", "if it is a user"),
        ("@daily pm2 app.py", "if it is a user"),
    ],
)
def test_a_line_in_doubt_is_converted_with_a_note(crontab, note, imported):
    result = imported(crontab)
    assert (result.exit_code, len(result.tasks)) == (0, 1)
    assert note in result.stderr


@pytest.mark.parametrize(("name", "zone"), [("EST", "UTC-05:00"), ("Etc/GMT-3", "UTC+03:00")])
def test_a_machine_on_a_fixed_offset_keeps_it(name, zone, monkeypatch):
    monkeypatch.setattr(tzlocal, "get_localzone_name", lambda: name)
    assert machine_timezone() == zone
