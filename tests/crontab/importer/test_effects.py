"""The expected outputs are those of Debian's cron 3.0pl1-162 for the same lines."""

import os
import pwd
import subprocess

import pytest

from scheduler_core.definition.task import Hook


@pytest.mark.parametrize(
    ("variables", "command", "output"),
    [
        ("A = spaced   value  ", 'echo "[$A]"', "[spaced   value]\n"),
        ('A="  quoted  "', 'echo "[$A]"', "[  quoted]\n"),
        ("'A'='single'", 'echo "$A"', "single\n"),
        ("A=a # not comment", 'echo "$A"', "a # not comment\n"),
        ("A=$HOME/x", 'echo "$A"', "$HOME/x\n"),
        ("HOME=/usr", "pwd; echo $HOME # trailing", "/usr\n/usr\n"),
        ("", r"cat%one%two \% three\n \\%four 'q'", "one\ntwo % three\\n \\%four 'q'\n"),
        ("", "cat%one%", "one\n"),
        ("", "cat%", ""),
        ("", r"printf '\%s|' 'a\\b' 'c\d' 'e\\\%f'", r"a\b|c\d|e\%f|"),
        ("", r"cat; echo x\\%in", "in\nx\\\n"),
        ("SHELL=/bin/bash", "echo {1..3}", "1 2 3\n"),
        ("SHELL=/bin/bash", "cat; echo {1..2}%it's here", "it's here\n1 2\n"),
    ],
)
def test_a_task_does_what_cron_did(variables, command, output, imported):
    [task] = imported(f"{variables}\n* * * * * {command}\n").tasks
    ran = subprocess.run(
        task.target,
        shell=isinstance(task.target, str),
        cwd=task.cwd,
        env={"PATH": "/usr/bin:/bin", **task.env},
        stdin=subprocess.DEVNULL,
        capture_output=True,
        text=True,
    )
    assert (ran.returncode, ran.stdout) == (0, output)


def test_variables_apply_to_the_lines_below_them(imported):
    first, second, third = imported(
        "@daily one\nCRON_TZ=Asia/Tehran\nMAILTO=ops@example.com, root\n@daily two\n"
        'MAILTO=""\n@daily three\n'
    ).tasks
    assert [task.timezone for task in (first, second)] == ["Europe/Berlin", "Asia/Tehran"]
    assert (first.env, first.cwd) == ({}, pwd.getpwuid(os.getuid()).pw_dir)
    assert second.hooks == (Hook("after", "mail", ("ops@example.com", "root@localhost")),)
    assert first.hooks == third.hooks == ()


def test_redirections_and_flock_stay_as_written(imported):
    command = "flock -n /tmp/sync.lock  ./sync.sh >> ~/sync.log 2>&1"
    assert imported(f"@daily {command}").tasks[0].target == command


def test_a_system_crontab_has_users(imported):
    result = imported("17 *\t* * *\troot\tone\n@daily no-such-user two\n", "--system")
    assert [(task.user, task.cwd, task.target) for task in result.tasks] == [
        ("root", pwd.getpwnam("root").pw_dir, "one"),
        ("no-such-user", "~no-such-user", "two"),
    ]
    assert "Line 2: this machine has no user 'no-such-user'" in result.stderr
