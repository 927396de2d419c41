"""Reading from the caller's bytecode how it wrote the weekdays that it passes.

This serves `weekday_constants`, which says why it is needed.
"""

import sys
from collections.abc import Iterator
from dis import stack_effect
from itertools import accumulate
from opcode import EXTENDED_ARG, HAVE_ARGUMENT, opmap, opname
from types import CodeType, FrameType
from typing import NamedTuple

_PYTHON_311 = sys.version_info < (3, 12)
_COLLECTIONS = frozenset(("range", "list", "tuple", "set", "frozenset"))
# No list of weekdays is longer than this, in bytes of code.
_MAX_CALL_BYTES = 600


class Call(NamedTuple):
    # All the names in the arguments, and the literals that come before the first of them.
    names: tuple[str, ...] = ()
    literals: frozenset[object] = frozenset()
    # The weekdays are made of literals alone. Only Python 3.11 needs to know.
    written_out: bool = False


class _Step(NamedTuple):
    operation: str
    argument: int
    names: tuple[str, ...]


def read_call(method: str, caller: FrameType) -> Call:
    """Describe the call of this method that the frame is making."""
    code = caller.f_code
    steps: list[_Step] = []
    literals: set[object] = set()
    for step in _backwards(code, caller.f_lasti):
        attribute = step.operation in ("LOAD_ATTR", "LOAD_METHOD")
        if attribute and step.names == (method,) and not _starts_inside_an_argument(steps):
            names = tuple(name for each in steps for name in each.names)
            written_out = _PYTHON_311 and _is_written_out(method, steps[::-1], code)
            return Call(names, frozenset(literals), written_out)
        if step.operation == "POP_TOP":
            break
        steps.append(step)
        if step.names:
            literals.clear()
        elif step.operation == "LOAD_CONST":
            value = code.co_consts[step.argument]
            literals.update(value if isinstance(value, tuple | frozenset) else [value])
    # The method was not called by its name, so what was read belongs to other code.
    return Call()


def _starts_inside_an_argument(steps: list[_Step]) -> bool:
    """Whether the name found is in an argument, as the second in `days(shop.days[0])` is."""
    return _PYTHON_311 and not _branches(steps) and sum(map(_stack_effect, steps)) < -1


def _branches(steps: list[_Step]) -> bool:
    return any("JUMP" in step.operation for step in steps)


def _is_written_out(method: str, steps: list[_Step], code: CodeType) -> bool:
    if _branches(steps) or any(step.operation == "MAKE_FUNCTION" for step in steps):
        return False
    if method == "weekly_on" and steps[-2][:2] == ("PRECALL", 2):
        # One of the two arguments is the time. The first ends where it is last alone on the stack.
        depths = accumulate(map(_stack_effect, steps[:-2]))
        second = max(at + 1 for at, depth in enumerate(depths) if depth == 1)
        keywords = code.co_consts[steps[-3].argument] if steps[-3].operation == "KW_NAMES" else ()
        steps = steps[second:] if keywords == ("time", "day") else steps[:second]
    return all(_COLLECTIONS.issuperset(step.names) for step in steps)


def _stack_effect(step: _Step) -> int:
    number = opmap[step.operation]
    return stack_effect(number, step.argument if number >= HAVE_ARGUMENT else None)


def _backwards(code: CodeType, call: int) -> Iterator[_Step]:
    """A call and the instructions before it. `dis` would decode the whole module first."""
    data = code.co_code
    for at in range(call, max(call - _MAX_CALL_BYTES, 0), -2):
        if data[at]:
            start = at
            while data[start - 2] == EXTENDED_ARG:
                start -= 2
            operation, argument = opname[data[at]], int.from_bytes(data[start + 1 : at + 2 : 2])
            yield _Step(operation, argument, _names_loaded(operation, argument, code))


def _names_loaded(operation: str, argument: int, code: CodeType) -> tuple[str, ...]:
    if operation in ("LOAD_NAME", "LOAD_GLOBAL", "LOAD_ATTR", "LOAD_METHOD"):
        # These keep a flag in the lowest bit.
        flagged = operation == "LOAD_GLOBAL" or (operation == "LOAD_ATTR" and not _PYTHON_311)
        return (code.co_names[argument >> flagged],)
    if operation.startswith(("LOAD_FAST", "LOAD_DEREF", "LOAD_CLASSDEREF")):
        variables = (*dict.fromkeys(code.co_varnames + code.co_cellvars), *code.co_freevars)
        # From 3.13 one instruction can load two variables.
        slots = divmod(argument, 16) if operation.count("FAST") == 2 else [argument]
        return tuple(variables[slot] for slot in slots)
    return ()
