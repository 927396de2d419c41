"""A test that is moved or renamed must not drop out of the repeats unnoticed."""

import re

from tests.support.project import CHECKOUT
from tests.support.selections import EMPTY, REPEATED


def test_each_entry_names_a_test():
    folder = CHECKOUT / "tests"
    ids = [
        f"{path.relative_to(folder)}::{name}"
        for path in folder.rglob("test_*.py")
        for name in re.findall(r"^def (test_\w+)", path.read_text(), re.MULTILINE)
    ]
    entries = {entry.partition("[")[0] for each in (*REPEATED.values(), EMPTY) for entry in each}
    assert [entry for entry in entries if not any(id_.startswith(entry) for id_ in ids)] == []
