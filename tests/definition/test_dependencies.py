import pytest


@pytest.fixture
def tasks(schedule, compiled):
    """Each keyword is a task's name, and its value the rest of its chain."""

    def define(**chains):
        for name, chain in chains.items():
            eval(f"schedule.exec('true').name(name).{chain}", {"schedule": schedule, "name": name})
        return {task.name: task for task in compiled()}

    return define


def test_a_task_without_a_frequency_has_the_slots_of_the_first_that_it_names(tasks):
    found = tasks(
        mail='depends_on("send")',
        send='depends_on("report", "rates")',
        report='weekdays().at("01:00").timezone("Asia/Tokyo")',
        rates="hourly()",
        digest='daily_at("07:00").depends_on("report")',
        office='depends_on("rates").between("09:00", "17:00")',
    )
    assert [task.error for task in found.values()] == [None] * 6
    assert found["mail"].timetable is found["send"].timetable is found["report"].timetable
    assert found["mail"].timezone == "Asia/Tokyo"
    assert found["digest"].timetable.signature == "0 7 * * * UTC"
    assert len(found["office"].timetable.pattern.times) == 9


def test_a_cycle_makes_its_members_invalid_and_no_other(tasks):
    found = tasks(
        a='daily().depends_on("b")',
        b='depends_on("c")',
        c='daily().depends_on("a", "fine")',
        own='daily().depends_on("own")',
        fine="daily()",
        after='daily().depends_on("a")',
    )
    assert found["a"].error.endswith("a → b → c → a")
    assert found["b"].error.endswith("b → c → a → b")
    assert "cycle" in found["c"].error
    assert found["own"].error.endswith("own → own")
    assert (found["fine"].error, found["after"].error) == (None, None)


@pytest.mark.parametrize(
    ("upstream", "chain", "error"),
    [
        ("daily()", 'depends_on("reprot")', "no task is named 'reprot'; did you mean 'report'?"),
        ("daily()", 'depends_on("report", "gone")', "no task is named 'gone'"),
        ("daily()", "daily().depends_on()", "name at least one task"),
        ("daily()", "daily().depends_on(print)", "must be text"),
        ("on_demand()", 'daily().depends_on("report")', "'report' runs on demand"),
        ('cron("x")', 'depends_on("report")', "takes its slots from 'report', which is invalid"),
        ('daily().in_sequence("a")', 'depends_on("report").in_sequence("a")', "tasks first"),
        ("weekly()", 'depends_on("report").weekdays()', "its days are set already"),
        ('daily().timezone("Asia/Tokyo")', 'depends_on("report").at(9)', "are in Asia/Tokyo"),
    ],
)
def test_a_dependency_that_could_never_be_met_says_why(tasks, upstream, chain, error):
    assert error in tasks(send=chain, report=upstream)["send"].error


def test_a_lane_must_not_run_a_task_before_one_that_it_needs_indirectly(tasks):
    found = tasks(
        mail='depends_on("send").in_sequence()',
        send='depends_on("report")',
        report="daily().in_sequence()",
        archive='depends_on("send").in_sequence()',
    )
    assert [name for name, task in found.items() if task.error] == ["mail", "send"]


def test_two_lanes_must_not_wait_for_each_other(tasks):
    found = tasks(
        a1='daily().in_sequence("a").depends_on("b2")',
        a2='daily().in_sequence("a")',
        b1='daily().in_sequence("b").depends_on("a2")',
        b2='daily().in_sequence("b")',
    )
    assert [name for name, task in found.items() if task.error] == ["a1", "b1"]


def test_a_time_of_day_moves_the_upstreams_slots_and_adds_none(tasks):
    found = tasks(create='monthly_on(1, "03:00")', send='depends_on("create").at("09:00")')
    assert found["send"].timetable.expression == "0 9 1 * *"


def test_the_defaults_may_name_one_of_their_own_tasks(schedule, tasks):
    schedule.defaults().depends_on("sync")
    found = tasks(sync="daily()", report="tags()")
    assert [(task.depends_on, task.error) for task in found.values()] == [
        ((), None),
        (("sync",), None),
    ]


def test_a_long_chain_is_linked(tasks):
    chains = {f"t{n}": f'depends_on("t{n + 1}")' for n in range(1500)}
    found = tasks(**chains, t1500="daily()")
    assert found["t0"].timetable is found["t1500"].timetable
