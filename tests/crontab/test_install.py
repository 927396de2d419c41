import os
import shutil

import pytest

from tests.support.project import BIN, Project

BEAT = 'schedule.call(mark, "beat").name("beat").every_minute()\n'
OTHERS = (
    b"# caf\xe9\r\n\n  MAILTO = ''  \n0  3\t* * *   tr -d '\\r' <in >out  # tidy\r\n@hourly true"
)


def test_install_and_remove_leave_every_other_byte(project, cron):
    project.define(BEAT)
    cron.add(OTHERS)
    before = cron.table.read_bytes()
    line = project.cli("crontab", "show").stdout
    assert cron.table.read_bytes() == before

    project.cli("crontab", "install")
    assert "installed already" in project.cli("crontab", "install").stdout
    assert cron.table.read_bytes() == before + b"\n" + line.encode()
    assert project.ledger() == [] and project.runs() == []

    project.cli("crontab", "remove")
    assert cron.table.read_bytes() == before + b"\n"
    assert "no line" in project.cli("crontab", "remove").stdout


def test_a_user_without_a_crontab_gets_one(project, cron):
    cron.table.unlink()
    project.cli("crontab", "install", "--no-trial")
    assert len(cron.table.read_text().splitlines()) == len(cron.jobs()) == 1


def test_a_crontab_that_cannot_be_read_is_not_written_over(project, cron):
    cron.add(OTHERS)
    before = cron.table.read_bytes()
    (cron.folder / "table.broken").touch()
    assert "cannot be read: crontab: Permission denied" in (
        project.cli("crontab", "install", code=1).stderr
    )
    assert cron.table.read_bytes() == before


def test_without_cron_it_points_to_work(project):
    refusal = project.cli("crontab", "install", env={"PATH": str(project.folder)}, code=1)
    assert "flask schedule work" in refusal.stderr


def test_only_this_projects_plain_lines_are_replaced(project, cron):
    kept = [
        cron.ticking(f"{project.folder}-two"),
        cron.ticking(project.folder, "--app other schedule run"),
        cron.ticking(project.folder, "--env-file staging.env schedule run"),
        cron.ticking(project.folder, "schedule run && ./report.sh"),
    ]
    cron.ticking(project.folder, "-A app.py schedule run >> /dev/null 2>&1")
    kept.append(cron.ticking("/srv/blog"))
    cron.ticking(project.folder, when="*/5 * * * *")

    installed = project.cli("crontab", "install")
    ours = installed.stdout.splitlines()[-1].removeprefix("Installed: ")
    assert cron.jobs() == [*kept[:4], ours, kept[4]]
    assert installed.stderr.count("yours to edit") == 1 and "report.sh" in installed.stderr
    project.cli("crontab", "remove")
    assert cron.jobs() == kept


def test_awkward_paths_stay_text(tmp_path, cron):
    folder = tmp_path / "50% of 'a' \"b\" \\\\% $(touch made) ;é"
    folder.mkdir()
    project = Project(folder)
    try:
        cron.serve(project)
        project.define(BEAT + 'schedule.call(mark).name("bad")')
        project.cli("crontab", "install")
        assert cron.fire(project) == ""
        assert project.ledger() == ["beat"]
        assert "bad is invalid" in (folder / "instance/cron.log").read_text()
        project.cli("crontab", "remove")
        assert cron.jobs() == []
    finally:
        project.close()


@pytest.mark.parametrize(
    ("name", "cause"), [("/".join(["x" * 200] * 2), "cron takes 998"), ("a\nb", "line break")]
)
def test_a_path_that_cron_cannot_take_is_refused(project, cron, name, cause):
    folder = project.folder / name
    folder.mkdir(parents=True)
    shutil.copy(project.folder / "app.py", folder)
    assert cause in project.cli("crontab", "install", cwd=folder, code=1).stderr
    assert cron.jobs() == []


@pytest.mark.parametrize(
    ("options", "env"),
    [
        (["--app", "shop:make()", "--env-file=live.env"], {}),
        ([], {"FLASK_APP": "shop:make()", "FLASK_ENV_FILE": "live.env"}),
    ],
)
def test_the_app_and_its_env_file_are_kept(project, cron, options, env):
    project.define(
        'schedule.call(mark, os.environ["WORD"]).name("say").every_minute()\nmake = lambda: app'
    )
    (project.folder / "app.py").rename(project.folder / "shop.py")
    (project.folder / "live.env").write_text("WORD=live")
    install = project.start(BIN / "flask", *options, "schedule", "crontab", "install", env=env)
    assert install.communicate()[1] == ""
    assert f"--env-file {project.folder}/live.env" in cron.jobs()[0]
    cron.fire(project)
    assert project.ledger() == ["live"]


@pytest.mark.parametrize(
    ("source", "variable", "named"),
    [
        ("", "SCHEDULE_DATABASE_URL=sqlite:///other.sqlite", "SCHEDULE_DATABASE_URL"),
        ('if os.environ.get("BEAT"): ' + BEAT, "BEAT=1", "the tasks or their times"),
        ('os.environ["API_KEY"]', "API_KEY=1", "KeyError: 'API_KEY'"),
    ],
)
def test_a_setting_that_only_this_shell_has_is_noticed(project, cron, source, variable, named):
    project.define(source)
    env = dict([variable.split("=")])
    assert named in project.cli("crontab", "install", env=env, code=1).stderr
    assert cron.jobs() == [] and not (project.folder / "instance/schedule.sqlite").exists()
    (project.folder / ".env").write_text(variable)
    project.cli("crontab", "install", env=env)
    assert len(cron.jobs()) == 1


def test_a_program_off_crons_path_gets_a_warning(project, cron):
    project.define('for name in ("true", "honcho", "elsewhere"): schedule.exec([name]).daily()')
    (warning,) = project.cli("crontab", "install").stderr.splitlines()
    assert "'elsewhere' will not find its program" in warning


def test_a_shell_that_is_not_posix_is_refused(project, cron):
    cron.add("SHELL=/usr/bin/fish\n")
    assert "POSIX shell" in project.cli("crontab", "install", code=1).stderr


@pytest.mark.skipif(os.geteuid() != 0, reason="needs root")
def test_root_is_refused_in_someone_elses_project(project, cron):
    shutil.chown(project.folder, "nobody")
    assert "Run this as nobody" in project.cli("crontab", "install", code=1).stderr
    assert cron.jobs() == []


def test_another_app_named_by_this_shell_does_not_take_the_default_apps_line(project, cron):
    default = cron.ticking(project.folder)
    shutil.copy(project.folder / "app.py", project.folder / "blog.py")
    project.cli("crontab", "install", "--no-trial", env={"FLASK_APP": "blog"})
    assert cron.jobs()[0] == default and "--app blog" in cron.jobs()[1]
