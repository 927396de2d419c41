"""Converted lines as Python. A crontab's text reaches it only in literals and comments."""

from collections.abc import Iterable, Iterator

from scheduler_core.crontab.importer.convert import Note, OwnLine, Result, Statement
from scheduler_core.crontab.importer.time_fields import Call
from scheduler_core.crontab.parse import Comment, Unreadable

_WIDTH = 100
_INDENT = "    "


def as_python(results: Iterable[Result]) -> str:
    # Python looks for an encoding in the first two lines, so neither is the crontab's.
    lines = ["# Imported from a crontab.", ""]
    shared: list[Call] | None = None
    comments: list[str] = []
    for result in results:
        if not isinstance(result, Statement):
            comments += [f"# {_printable(text)}".rstrip() for text in _comments(result)]
            continue
        if result.shared != shared:
            lines += [""] if shared else []
            lines += [*comments, *_chain([Call("group"), *result.shared], "", "with ", ":")]
            shared, comments = result.shared, []
        lines += [_INDENT + comment for comment in comments]
        lines += _chain(result.calls, _INDENT)
        comments = []
    if comments:
        lines += ["", *comments] if shared else comments
    return "\n".join(lines).rstrip() + "\n"


def about_line(number: int, text: str) -> str:
    return f"Line {number}: {_printable(text)}."


def _printable(text: str) -> str:
    """The text with escapes for whatever could end a comment or drive a terminal."""
    plain = text.replace("\t", " ")
    # Persian and emoji are written with the two joiners.
    return "".join(c if c.isprintable() or c in "\u200c\u200d" else repr(c)[1:-1] for c in plain)


def _comments(result: Note | OwnLine | Comment | Unreadable) -> list[str]:
    if isinstance(result, Comment):
        return [result.text]
    if isinstance(result, Note):
        return [about_line(result.number, result.text)]
    if isinstance(result, OwnLine):
        return [f"Line {result.number} starts Tickboard itself, and stays in the crontab."]
    return [f"Line {result.number} was not converted: {result.reason}.", f"  {result.text}"]


def _chain(calls: list[Call], indent: str, opening: str = "", closing: str = "") -> list[str]:
    first, *rest = (_call_source(call) for call in _one_variable_each(calls))
    one_line = f"{indent}{opening}schedule{first}{''.join(rest)}{closing}"
    if len(one_line) <= _WIDTH:
        return [one_line]
    sources = [f"{indent}{_INDENT}{source}" for source in (f"schedule{first}", *rest)]
    return [f"{indent}{opening}(", *sources, f"{indent}){closing}"]


def _one_variable_each(calls: list[Call]) -> Iterator[Call]:
    for call in calls:
        if call.method == "env" and len(_call_source(call)) > _WIDTH - len(_INDENT):
            yield from (Call("env", ({name: value},)) for name, value in call.args[0].items())
        else:
            yield call


def _call_source(call: Call) -> str:
    return f".{call.method}({', '.join(map(_literal, call.args))})"


def _literal(value: object) -> str:
    if isinstance(value, list):
        return f"[{', '.join(map(_literal, value))}]"
    if isinstance(value, dict):
        return "{" + ", ".join(f"{_literal(k)}: {_literal(v)}" for k, v in value.items()) + "}"
    if isinstance(value, str) and '"' not in value:
        return f'"{repr(value)[1:-1]}"'
    return repr(value)
