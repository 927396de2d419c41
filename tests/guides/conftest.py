from contextlib import ExitStack

import pytest

from tests.guides.sides import Both


@pytest.fixture
def make_both(request, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    with ExitStack() as stack:
        yield lambda guide: Both(guide, request, stack)
