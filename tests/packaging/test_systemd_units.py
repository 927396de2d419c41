"""The systemd units that the manual gives."""

import re

from tests.support.project import CHECKOUT


def test_each_systemd_unit_outlives_a_task_that_is_killed_for_memory():
    units = re.findall(r"\[Service\]\n(.*?)\n\n", (CHECKOUT / "docs/server.md").read_text(), re.S)
    assert ["OOMPolicy=continue" in unit.splitlines() for unit in units] == [True, True]
