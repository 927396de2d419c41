"""Inside a Python child, forked or fresh: wait for the order, then carry it out."""

import os
import pickle
from collections.abc import Callable
from typing import Any, NamedTuple

from scheduler_core.engine import Engine
from scheduler_core.runner.environment import search_path


def run_child(engine: Engine) -> int:
    """Standard input is the gate: the supervisor sends the order once it has stored who we are."""
    with open(0, "rb", closefd=False) as gate:
        message = gate.read()
    if not message:
        return 1
    nothing = os.open(os.devnull, os.O_RDONLY)
    os.dup2(nothing, 0)
    os.close(nothing)
    os.environ["PATH"] = search_path()
    order: ChildCall = pickle.loads(message)
    return order.function(engine, *order.args)


class ChildCall(NamedTuple):
    """What a child does: `function(runtime, *args)`, which returns its exit code. Pickled."""

    function: Callable[..., int]
    args: tuple[Any, ...]
