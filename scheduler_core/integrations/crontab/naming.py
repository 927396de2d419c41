"""Readable names for imported jobs. They leave out arguments, which may hold a password."""

import re
import shlex
from collections import Counter
from collections.abc import Iterator
from contextlib import suppress
from os.path import basename

# Commands that set the scene for the one that does the work.
_PREPARATION = re.compile(r"cd|test|\[\[?|\.|source|sleep|export|umask|set|command|which|if|fi")
# Programs that run another, with the number of their own arguments that are not options.
_WRAPPERS = {"flock": 1, "timeout": 1} | dict.fromkeys(
    ("nice", "ionice", "env", "nohup", "sudo", "chronic", "cronic", "run-one", "exec", "then"), 0
)
_OPTION_WITH_VALUE = re.compile(r"-[uwEsk]|--(?:user|wait|timeout|signal|app|env-file)|-[Ae]")
_INTERPRETER = re.compile(r"(?:python|php|perl|ruby|node|(?:ba|da|z)?sh)[\d.]*|run-parts")
_WITH_SUBCOMMAND = re.compile(r"manage\.py|django-admin|artisan|flask|rake|console|git|certbot")


class Names:
    """Hands out each name once: backup, backup-2, backup-3."""

    def __init__(self) -> None:
        self._taken: set[str] = set()
        self._uses: Counter[str] = Counter()

    def for_command(self, command: str) -> str:
        stem = name = _stem(command)
        while name in self._taken:
            self._uses[stem] += 1
            name = f"{stem}-{self._uses[stem] + 1}"
        self._taken.add(name)
        return name


def _stem(command: str) -> str:
    commands = list(_simple_commands(command))
    working = [words for words in commands if not _PREPARATION.fullmatch(words[0])]
    words = (working or commands or [["job"]])[0]
    program, rest = basename(words[0]), words[1:]
    operands = list(_operands(rest))
    if program in _WRAPPERS and (inner := operands[_WRAPPERS[program] :]):
        rest = rest[rest.index(inner[0]) :]
        return _stem(rest[0] if " " in rest[0] else shlex.join(rest))
    if _INTERPRETER.fullmatch(program) and operands:
        if not any(re.fullmatch(r"-l?c|-[er]", word) for word in rest[: rest.index(operands[0])]):
            program, operands = basename(operands[0].rstrip("/")), operands[1:]
        elif program.endswith("sh"):
            return _stem(operands[0])
    name = re.sub(r"\.(?:sh|bash|py|php|pl|rb|js)$", "", program)
    if _WITH_SUBCOMMAND.fullmatch(program) and operands and re.fullmatch(r"[\w:-]+", operands[0]):
        name += f"-{operands[0]}"
    return "-".join(re.findall(r"\w[\w.:]*", name))[:60] or "job"


def _operands(words: list[str]) -> Iterator[str]:
    for before, word in zip(["", *words], words, strict=False):
        if not (word.startswith("-") or _OPTION_WITH_VALUE.fullmatch(before)) and (
            not word.isdecimal() or not before.startswith("-")
        ):
            yield word


def _simple_commands(line: str) -> Iterator[list[str]]:
    """The words of each command in a shell line, without its leading variables."""
    tokens = shlex.shlex(line[:1000], posix=True, punctuation_chars=True)
    tokens.whitespace_split = True
    words: list[str] = []
    # A line that was cut at a % often ends inside quotes.
    with suppress(ValueError):
        for token in tokens:
            if re.fullmatch(r"[;&|(){}!]+", token):
                if words:
                    yield words
                words = []
            elif words or not re.match(r"\w+=", token):
                words.append(token)
    if words:
        yield words
