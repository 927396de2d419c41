"""Random number generators. One that is made at import would repeat itself in every fork."""

import gc
import random
import sys
import tempfile
import weakref
from typing import Any

from scheduler_core.runner.forking.obstacle import Obstacle


def find_generator() -> Obstacle | None:
    # These reseed themselves in a fork, or `reseed` does.
    reseeded = random._inst, getattr(tempfile._name_sequence, "_rng", None), _numpys_own()  # type: ignore[attr-defined]
    for each in gc.get_referrers(random.Random):
        if type(each) is random.Random and each not in reseeded:
            return Obstacle("makes a random.Random", weakref.ref(each))
    numpy: Any = sys.modules.get("numpy.random")
    if numpy and reseeded[-1] is None:
        return Obstacle("imports numpy.random")
    for each in gc.get_objects() if numpy else ():
        if issubclass(type(each), numpy.BitGenerator) and each not in reseeded:
            return Obstacle("makes a generator of numpy.random")
    return None


def reseed() -> None:
    """In a fork. If the app seeded numpy at import, a fresh interpreter would repeat it too."""
    generator = _numpys_own()
    # `numpy.random.seed` drops the sequence.
    if generator is not None and generator._seed_seq is not None:
        sys.modules["numpy.random"].seed()


def _numpys_own() -> Any:
    """The generator behind the functions of `numpy.random`, which numpy shows since 1.24."""
    get = getattr(sys.modules.get("numpy.random"), "get_bit_generator", None)
    return get() if get else None
