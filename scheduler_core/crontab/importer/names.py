"""Names for imported jobs, after the program that does the work.

A name leaves out arguments, which may hold a password. An unknown option may take one as its
value, so the search for that program stops there.
"""

import re
from collections import Counter
from getopt import GetoptError
from typing import NamedTuple

from scheduler_core.crontab.importer.programs import (
    HELPERS,
    INTERPRETERS,
    WITH_SUBCOMMAND,
    WRAPPERS,
    is_known,
    program_of,
)
from scheduler_core.crontab.importer.shell_words import simple_commands

_EXTENSION = re.compile(r"\.(?:sh|bash|py|php|phar|pl|rb|[cm]?js|ts|jar|dll|R)$")
_SUBCOMMAND = re.compile(r"[A-Za-z][\w:-]*")
_SETUP_SUBCOMMANDS = ("activate", "install", "ci", "pull", "login", "build")


class _Candidate(NamedTuple):
    name: str
    # The highest rank names the job. It is the index in HELPERS, or higher for the rest.
    rank: float = len(HELPERS)


_NOTHING = _Candidate("job", -1)
# Code on the command line often only waits, as it does before certbot.
_INLINE_CODE = re.compile(r"-\w?[ceEr]|--eval")
_INLINE_RANK = len(HELPERS) - 0.5


class Names:
    """Hands out each name once: backup, backup-2, backup-3."""

    def __init__(self) -> None:
        self._taken: set[str] = set()
        self._uses: Counter[str] = Counter()

    def for_command(self, command: str) -> str:
        try:
            candidate = _name_line(command)
        except RecursionError:
            candidate = _NOTHING
        stem = name = "-".join(re.findall(r"\w[\w.:]*", candidate.name))[:60] or "job"
        while name in self._taken:
            self._uses[stem] += 1
            name = f"{stem}-{self._uses[stem] + 1}"
        self._taken.add(name)
        return name


def _name_line(line: str) -> _Candidate:
    commands = map(_name_command, simple_commands(line))
    return max(commands, key=lambda candidate: candidate.rank, default=_NOTHING)


def _name_command(words: list[str]) -> _Candidate:
    while words and re.match(r"[^\s/=]+=", words[0]):
        words = words[1:]
    if not words or words[0].startswith("-"):
        return _NOTHING
    if re.search(r"\s", words[0]) and not re.fullmatch(r"[/.~][\w /.-]+\.(?:sh|py)", words[0]):
        return _name_line(words[0])
    program, rest = program_of(words[0]), words[1:]
    if program == "_" or "://" in words[0]:
        return _NOTHING
    rank = next((n for n, helpers in enumerate(HELPERS) if program in helpers), len(HELPERS))
    itself = _Candidate(_EXTENSION.sub("", program), rank)
    try:
        if program in WRAPPERS:
            return _wrapped(program, rest)
        if program in INTERPRETERS:
            if any(map(_INLINE_CODE.fullmatch, rest)):
                itself = _Candidate(program, _INLINE_RANK)
            return _script(program, rest) or itself
        if program in WITH_SUBCOMMAND:
            return _subcommand(program, rest, itself)
    except GetoptError:
        pass
    return itself


def _wrapped(wrapper: str, words: list[str]) -> _Candidate:
    usage = WRAPPERS[wrapper]
    # To su and env a lone dash is an option.
    options, rest = usage.parse([word for word in words if word != "-"])
    count = 0 if wrapper == "runuser" and options.keys() & {"-u", "--user"} else usage.operands
    own, rest = rest[:count], rest[count:]
    if wrapper == "docker run":
        return _in_new_container(own, rest, options.get("--entrypoint"))
    if own:
        later, rest = usage.parse(rest)
        options |= later
    line = options.get("-c", options.get("--command")) if "command=" in usage.long else None
    if wrapper == "ssh":
        line = " ".join(rest)
    candidate = _name_command(rest) if line is None else _name_line(line)
    # With no command, ssh keeps a tunnel open or runs what its key is tied to.
    return _Candidate(wrapper) if candidate is _NOTHING and wrapper == "ssh" else candidate


def _in_new_container(image: list[str], words: list[str], entrypoint: str | None) -> _Candidate:
    program = re.sub(r"[:@].*", "", program_of("".join(image)))
    if entrypoint or program in WITH_SUBCOMMAND:
        return _name_command([entrypoint or program, *words])
    # Any other word may be an argument to the image's own program.
    first = words[0] if words and re.fullmatch(r"[\w./-]+", words[0]) else ""
    if is_known(program_of(first)) or _EXTENSION.search(first):
        return _name_command(words)
    return _Candidate(program)


def _script(interpreter: str, words: list[str]) -> _Candidate | None:
    if interpreter == "java" and "-jar" in words:
        words = words[words.index("-jar") + 1 :]
    options, rest = INTERPRETERS[interpreter].parse(words)
    if not rest or rest[0] == "-":
        return None
    if interpreter.endswith("sh") and "-c" in options:
        return _name_line(rest[0])
    return _name_command(rest)


def _subcommand(program: str, words: list[str], itself: _Candidate) -> _Candidate:
    _, rest = WITH_SUBCOMMAND[program].parse(words)
    if not rest or not _SUBCOMMAND.fullmatch(rest[0]):
        return itself
    verb, *rest = rest
    if program == "docker" and verb in ("compose", "container"):
        return _name_command(["docker-compose" if verb == "compose" else program, *rest])
    if (wrapper := f"{program.removesuffix('-compose')} {verb}") in WRAPPERS:
        return _wrapped(wrapper, rest)
    if program in ("npm", "pnpm", "yarn") and verb in ("run", "run-script"):
        _, rest = WITH_SUBCOMMAND[program].parse(rest)
        return _Candidate(rest[0]) if rest and _SUBCOMMAND.fullmatch(rest[0]) else itself
    if program == "yarn":
        return _Candidate(verb)
    if program == "docker" and rest[:1] == ["prune"]:
        verb += "-prune"
    return _Candidate(f"{itself.name}-{verb}", 1 if verb in _SETUP_SUBCOMMANDS else itself.rank)
