from datetime import timedelta

import pytest
from sqlalchemy import Engine, event

from scheduler_core.status.dependencies import offers
from tests.support.dashboard import record
from tests.support.project import instant


@pytest.mark.parametrize("slot_count", [3, 25])
def test_an_upstream_is_read_once_however_many_depend_on_it(project, slot_count):
    project.define("""
        for hub, size in (("narrow", 1), ("wide", 5)):
            schedule.call(print).name(hub).every_minute()
            for n in range(size):
                schedule.call(print).name(f"{hub} {n}").depends_on(hub)
    """)
    engine = project.load_app().extensions["scheduler"].engine()
    slots = [instant("02:00") + timedelta(minutes=n) for n in range(slot_count)]

    def statements_about(hub, size):
        for slot in slots:
            record(project.store, hub, slot)
        named = []

        def note(_connection, _cursor, _statement, parameters, *_):
            named.append(hub in parameters)

        event.listen(Engine, "before_cursor_execute", note)
        try:
            found = offers(engine, hub, (slots[0], slots[-1]))
        finally:
            event.remove(Engine, "before_cursor_execute", note)
        assert [each.slots for each in found] == [slots] * size
        return sum(named)

    assert 0 < statements_about("narrow", 1) == statements_about("wide", 5)
    engine.store.close()
