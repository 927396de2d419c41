"""What the line logs, and what a diagnosis can learn from it and from the crontab."""

import stat
from datetime import UTC, datetime, timedelta
from pathlib import Path

import pytest

from scheduler_core.crontab import installed
from scheduler_core.crontab.line import compose, find_tick_lines
from scheduler_core.crontab.parse import read_lines


@pytest.fixture
def engine(project, cron, monkeypatch):
    monkeypatch.chdir(project.folder)
    monkeypatch.setenv("PATH", project.env["PATH"])
    return project.load_app().extensions["scheduler"].engine()


def test_a_failure_to_boot_is_logged_privately_with_its_time(project, cron, engine):
    project.cli("crontab", "install", "--no-trial")
    project.define("import missing_module")
    began = datetime.now(UTC).replace(microsecond=0)
    assert cron.fire(project) == ""

    failure = installed.current_failure(engine, installed.installed_lines(engine))
    assert failure.summary == "ModuleNotFoundError: No module named 'missing_module'"
    assert failure.exit_code == 2 and began <= failure.at <= datetime.now(UTC)
    assert stat.S_IMODE(installed.log_path(engine).stat().st_mode) == 0o600


def test_a_healthy_tick_logs_nothing_and_its_tasks_keep_their_umask(project, cron, engine):
    project.define('schedule.exec("touch made").every_minute()\nprint("a chatty app")')
    project.cli("crontab", "install", "--no-trial")
    assert cron.fire(project) == ""
    assert installed.latest_errors(engine) == []
    assert (project.folder / "made").stat().st_mode == (project.folder / "app.py").stat().st_mode


def test_the_log_is_bounded_by_the_shell_alone(project, cron, engine):
    noisy = ["sh", "-c", "echo . >>count; seq 50000 >&2; echo try $(wc -l <count) >&2; exit 3"]
    line = compose(str(project.folder), noisy, str(engine.settings.state_dir))
    for _ in range(40):
        cron.fire(project, line)
    assert 60_000 < installed.log_path(engine).stat().st_size < 65_000
    errors = installed.latest_errors(engine)
    assert [(e.summary, e.exit_code) for e in errors[:2]] == [("try 40", 3), ("try 39", 3)]


def test_a_missing_folder_is_logged_and_an_unwritable_log_goes_to_crons_mail(project, cron, engine):
    cron.fire(project, compose("/no/such/folder", ["flask"], str(engine.settings.state_dir)))
    assert "/no/such/folder" in installed.current_failure(engine).summary
    assert "exit code" in cron.fire(project, compose("/no/such/folder", ["flask"], "/dev/null/x"))


def test_an_old_failure_and_a_warning_are_not_current_failures(engine):
    now = datetime.now(UTC)
    engine.settings.make_state_dir()
    installed.log_path(engine).write_text(
        f"cut off\n=== {now - timedelta(minutes=10):%FT%TZ}\nold\nexit code 1\n"
        f"=== {now:%FT%TZ}\na warning\n"
    )
    errors = installed.latest_errors(engine)
    assert [(e.text, e.exit_code) for e in errors] == [("a warning", 0), ("old", 1)]
    assert installed.current_failure(engine) is None


def test_installed_lines_are_this_projects_with_their_paths(project, cron, engine):
    cron.ticking(project.folder)
    cron.ticking("/srv/blog")
    cron.ticking(project.folder, when="# * * * * *")
    project.cli("crontab", "install", "--no-trial")
    cron.ticking(project.folder, when="*/5 * * * *")

    ours, by_hand = installed.installed_lines(engine)
    assert (ours.number, ours.directory, ours.missing_paths) == (3, project.folder, [])
    assert ours.log == installed.log_path(engine) and ours.ticks_every_minute
    assert by_hand.missing_paths == [project.folder / ".venv/bin/flask"]
    assert by_hand.period == timedelta(minutes=5) and not by_hand.ticks_every_minute


@pytest.mark.parametrize(
    ("text", "directory", "interpreter", "only_ticks", "every_minute"),
    [
        ("* * * * * cd ~/shop; flask schedule run", "/home/al/shop", "flask", False, True),
        ("V=/v\n* * * * * cd /s && $V/python -m flask schedule run", "/s", "/v/python", True, True),
        ("* * * * * cd /s && flock l bin/flask schedule run", "/s", "/s/bin/flask", False, True),
        ("* 9-17 * * 1-5 /v/flask schedule run &>log", "/home/al", "/v/flask", True, False),
        ("*/15 * * * * cd /s && flask schedule work --max-time 15m", "/s", "flask", True, True),
        ("*/15 * * * * cd /s && flask schedule work --max-time=5m", "/s", "flask", True, False),
        ("@reboot cd /s && flask schedule work", "/s", "flask", True, True),
    ],
)
def test_hand_written_lines_are_understood(text, directory, interpreter, only_ticks, every_minute):
    (line,) = find_tick_lines(text, source="crontab", home="/home/al")
    assert (line.directory, line.interpreter) == (Path(directory), Path(interpreter))
    assert (line.only_ticks, line.ticks_every_minute) == (only_ticks, every_minute)


def test_a_system_crontab_names_the_user():
    text = "* * * * * www cd /s && flask schedule run\n* * * * * www php artisan schedule run\n"
    (line,) = find_tick_lines(text, source="/etc/cron.d/shop", home="/")
    assert (line.user, line.directory) == ("www", Path("/s"))


def test_the_importer_leaves_the_installed_line_out(project, cron):
    project.cli("crontab", "install", "--no-trial")
    assert "Tickboard's own" in project.cli("crontab", "import", str(cron.table)).stderr


def test_carriage_returns_as_debian_lists_them_are_line_ends():
    jobs = read_lines("@daily one\\r\n@daily two\\\\r\n", system=False)
    assert [job.command for job in jobs] == ["one", "two\\r"]
