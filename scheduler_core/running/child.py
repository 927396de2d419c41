"""Inside a Python child, forked or fresh: wait for the order, then carry it out."""

import os
import pickle

from scheduler_core.running.runtime import Order, Runtime
from scheduler_core.running.surroundings import search_path


def obey(runtime: Runtime) -> int:
    """Standard input is the gate: the supervisor sends the order once it has stored who we are."""
    with open(0, "rb", closefd=False) as gate:
        message = gate.read()
    if not message:
        return 1
    nothing = os.open(os.devnull, os.O_RDONLY)
    os.dup2(nothing, 0)
    os.close(nothing)
    os.environ["PATH"] = search_path()
    order: Order = pickle.loads(message)
    return order.function(runtime, *order.args)
