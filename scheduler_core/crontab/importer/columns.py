"""Jobs whose words stand in the wrong column, so that cron would run something else."""

import os
import re
import shutil

from scheduler_core.crontab.importer.programs import INTERPRETERS, is_known, program_of
from scheduler_core.crontab.machine import home_of
from scheduler_core.crontab.parse import NO_USER_COLUMN, Job
from scheduler_core.timing.zone_advice import zone_names

# The crontab may be another machine's, so its users need not exist here.
_ONLY_USERS = re.compile(
    r"root|www(?:-data|run)?|nobody|daemon|apache|postgres|ubuntu|debian|centos|ec2-user|pi|admin"
)
_USERS_OR_PROGRAMS = ("deploy", "deployer", "app", "web", "backup", "git", "node", "mysql", "nginx")
_SCRIPT = r"\S+\.(?:sh|bash|py|php|pl|rb)"


def check_columns(job: Job, path: str) -> list[str]:
    """Notes on a job in doubt; ValueError if it is plainly wrong. `path` is the crontab's PATH."""
    first, rest = (*job.command.split(None, 1), "")[:2]
    for word in filter(None, (job.user, first)):
        if word.startswith("CRON_TZ=") or _is_zone(word):
            raise ValueError("a zone inside a job does not move it; put CRON_TZ= on a line above")
        if re.fullmatch(r"(?i)\d\d?(?::\d\d)?[ap]m|\d\d?:\d\d", word):
            raise ValueError("a time of day goes in the first two fields, minute and then hour")
    if first.startswith("#"):
        raise ValueError("it has a comment in place of a command")
    if job.user is None:
        if rest and _is_user_column(first, rest, path):
            raise ValueError(
                f"{first!r} looks like a user column; import with --system,"
                " or if it is a program, write its full path"
            )
        # The crontab may be another machine's, where this word is a wrapper or a user.
        if rest and (rest[0] == "/" or _starts_a_command(rest)) and _is_unknown_name(first, path):
            return [f"{first!r} is no program on cron's PATH here; if it is a user, add --system"]
    elif _is_command_column(job.user, job.command, path):
        raise ValueError(NO_USER_COLUMN)
    elif not home_of(job.user):
        return [f"this machine has no user {job.user!r}"]
    return []


def _is_zone(word: str) -> bool:
    return word in ("UTC", "GMT") or ("/" in word and zone_names().get(word.lower()) == word)


def _is_user_column(word: str, rest: str, path: str) -> bool:
    if _ONLY_USERS.fullmatch(word):
        return True
    if word in _USERS_OR_PROGRAMS:
        if _is_program(word, path):
            return rest.startswith("cd ") or program_of(rest.split()[0]) in INTERPRETERS
        return rest.startswith("/") or is_known(rest.split()[0]) or _starts_a_command(rest)
    if not _is_unknown_name(word, path) or not (home := home_of(word)):
        return False
    if home.startswith(("/home/", "/Users/")):
        return re.match(r"[\w/.~$]", rest) is not None
    return _starts_a_command(rest)


def _is_unknown_name(word: str, path: str) -> bool:
    return re.fullmatch(r"[a-z_][a-z\d_-]*", word) is not None and not _is_program(word, path)


def _is_command_column(user: str, command: str, path: str) -> bool:
    if re.match(r"\d*[>|&;]", command) and not re.fullmatch(r">\s*\S+", command):
        return True
    if home_of(user) or _ONLY_USERS.fullmatch(user):
        return False
    if user in _USERS_OR_PROGRAMS:
        return _is_program(user, path) and not _starts_a_command(command)
    return _is_program(user, path) or re.fullmatch(_SCRIPT, user) is not None


def _is_program(word: str, path: str) -> bool:
    folders = os.pathsep.join(filter(None, (path, "/usr/local/bin:/usr/bin:/bin:/usr/sbin:/sbin")))
    return is_known(program_of(word)) or shutil.which(word, path=folders) is not None


def _starts_a_command(text: str) -> bool:
    """Whether this reads as a command and not as another program's arguments."""
    word = text.split()[0]
    return bool(
        program_of(word) in INTERPRETERS
        or re.fullmatch(rf"(?:\S*/s?bin|\.)/\S*[^/]|{_SCRIPT}", word)
        or re.match(r"(?:cd|flock|nice|timeout|curl|wget|find|docker|\[) |test -|\(", text)
    )
