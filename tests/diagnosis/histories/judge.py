"""Compares one answer of `why` with the model: its cause, and each claim in its words."""

import re
from datetime import datetime, timedelta

from tests.diagnosis.histories.model import CLAIM_MINUTES, EXTRAS, START, time_of

_TIME = r"(\d{4}-\d\d-\d\d \d\d:\d\d(?::\d\d)? (?:UTC|IST|\+0545))"
_OFFSETS = {"UTC": "+00:00", "IST": "+05:30", "+0545": "+05:45"}
_RAN = ("succeeded", "ran_elsewhere", "failed")
_NO_SLOT = ("not_due", "before_defined", "not_registered", "on_demand", "removed")
_SWITCHES = ("disabled", "paused", "maintenance")
_NO_TICK = ("missed", "pending", "cron_stopped", "ticks_rare", "define_failed", "load_failed")
_claims = {}


def claim(pattern):
    """The method below says whether these words are true. TIME stands for a date and time."""
    return lambda method: _claims.setdefault(re.compile(pattern.replace("TIME", _TIME)), method)


def read_time(text):
    moment, _, zone = text.rpartition(" ")
    return datetime.fromisoformat(moment + _OFFSETS[zone])


def read_minute(text):
    return (read_time(text) - START) // timedelta(minutes=1)


class Judge:
    def __init__(self, model, name, asked, answer):
        self.model, self.name, self.asked, self.answer = model, name, asked, answer
        self.cause = answer["cause"]
        self.here = model.visible(model.code).get(name)
        self.lines = [answer["sentence"], *answer["evidence"]]
        self.about = asked
        if asked is None and answer["slot"]:
            self.about = (datetime.fromisoformat(answer["slot"]) - START) // timedelta(minutes=1)
        # What the line in hand is about.
        self.slot = self.host = None

    def false_claims(self):
        false = list(self.check_cause() if self.asked is not None else self.check_present())
        for line in self.lines:
            opening = re.match(rf"(?:On (web-\d|one server): )?(?:{_TIME})?", line)
            self.host = opening[1] if opening[1] != "one server" else None
            self.slot = read_minute(opening[2]) if opening[2] else self.about
            found = [
                (m, check) for pattern, check in _claims.items() if (m := pattern.search(line))
            ]
            false += [f"false: {m[0]}" for m, check in found if not check(self, *m.groups())]
            if not found:
                false.append(f"not judged: {line}")
        return false

    def check_cause(self):
        model, name, slot, cause = self.model, self.name, self.asked, self.cause
        ran = model.runs_of(name, slot)
        if slot > model.now:
            return
        if cause == "pruned":
            return
        if ran and cause not in _RAN and not self.is_on_every_server(slot):
            yield "it ran"
        if cause in _RAN and not ran:
            yield "it did not run"
        if model.is_slot(name, slot):
            if cause in _NO_SLOT or self.answer["slot"] != time_of(slot).isoformat():
                yield "it was a slot"
            if not self.is_on_every_server(slot):
                yield from self.check_what_is_told(slot, ran)
        elif self.answer["run"] and not (ran or self.had_slot(slot)):
            yield "it was no slot"

    def check_what_is_told(self, slot, ran):
        """Saying nothing is never false, so the records must also be used."""
        model, text = self.model, " ".join(self.lines)
        if self.cause == "not_recorded" and self.here:
            yield "it is recorded"
        if self.cause in _NO_TICK:
            ticks, known = model.ticks_at(slot), model.certain(self.name, slot)
            if any(self.name in tick.tasks for tick in ticks):
                yield "a tick had it"
            if ticks and known[0].definer == "data" and f"raised {ticks[0].raised}" not in text:
                yield "its define function raised"
            failed = any(minute == slot for _, minute in model.failed_under_work)
            if failed and not ticks and "did not load" not in text:
                yield "the app did not load"
        if any(run.exit_code == 0 for run in ran) or model.pruned_at is not None:
            return
        end = next((m for m in range(slot + 1, model.now + 1) if self.had_slot(m)), model.now + 1)
        began = max([time_of(slot), *(run.started for run in ran)])
        tests = [t for t in model.test_runs(self.name) if began <= t.started < time_of(end)]
        succeeded = any(test.exit_code == 0 for test in tests)
        if tests and not re.search(f"A test-run by .*{'succeeded' if succeeded else ''}", text):
            yield "a test-run followed"
        if succeeded and (self.answer["fix"] or {}).get("action") == "test-run":
            yield "it has been made up"

    def check_present(self):
        model, text = self.model, " ".join(self.lines)
        if self.cause == "removed" and self.name in model.code:
            yield "it was not removed"
        last = max((e.slot for e in model.executions if e.name == self.name and e.slot), default=0)
        is_latest = last and not any(self.had_slot(m) for m in range(last + 1, model.now + 1))
        is_timed = self.here and self.here.timing.every
        if (
            is_latest
            and is_timed
            and self.cause == "not_due"
            and f"{time_of(last):%H:%M}" not in text
        ):
            yield "its latest slot ran"

    def had_slot(self, minute):
        """Or has a row as if it had."""
        return self.model.may_be_slot(self.name, minute) or self.was_moved(minute)

    def was_moved(self, slot):
        """Whether a timing that came within the hour has this slot."""
        later = (t for t in self.model.ticks if slot < t.minute < slot + 60)
        first = self.model.possible(self.name, slot)
        return any(
            (each := tick.tasks.get(self.name))
            and each.timing.has(slot)
            and any(not old or old.timing != each.timing for old in first or [None])
            for tick in later
        )

    def is_on_every_server(self, slot):
        known = self.model.possible(self.name, slot)
        return any(each and each.extra == "on_every_server()" for each in known)

    def definitions(self):
        """Those that may have decided on the slot: at its time, or in a tick that was late."""
        late = (tick.tasks[self.name] for tick in self.late_ticks())
        return [each for each in (*self.model.possible(self.name, self.slot), *late) if each]

    def late_ticks(self):
        return [
            tick
            for tick in self.model.ticks
            if tick.minute > self.slot and (each := tick.tasks.get(self.name))
            if tick.minute - self.slot < CLAIM_MINUTES or each.extra == "catch_up()"
        ]

    def minutes_of(self, host=None):
        return sorted({t.minute for t in self.model.ticks if host in (None, t.host)})

    def runs(self):
        found = self.model.runs_of(self.name, self.slot)
        return [run for run in found if self.host in (None, run.host)]

    @claim(r"(?:TIME|test-run of TIME) ran on (?:another host, )?(web-\d),? and succeeded")
    def succeeded(self, slot, test_run, host, exit_code=0):
        runs = self.runs()
        if test_run:
            runs = [t for t in self.model.test_runs(self.name) if t.started == read_time(test_run)]
        return any((run.host, run.exit_code) == (host, exit_code) for run in runs)

    @claim(r"(?:TIME|test-run of TIME) failed on (web-\d).*: exit code (\d)")
    def failed(self, slot, test_run, host, code):
        return self.succeeded(slot, test_run, host, int(code))

    @claim(r"^Run (\d+) started at TIME(?:, catching up)?(?:, (.*) late)?(?:, as (\w+) asked)?\.")
    def started(self, run_id, at, late, who):
        (run,) = (each for each in self.model.executions if each.run_id == int(run_id))
        was_late = run.slot is not None and run.started >= time_of(run.slot + 1)
        return (run.started, run.asked_by, was_late) == (read_time(at), who, bool(late))

    @claim(
        r"^A (?:test-run by (\w+)|catch-up for TIME) \(run (\d+)\) "
        r"started at TIME on (\S+), and (\w+)"
    )
    def made_up(self, who, caught_up, run_id, at, host, ending):
        (run,) = (each for each in self.model.executions if each.run_id == int(run_id))
        facts = self.name, who, caught_up and read_minute(caught_up), read_time(at), host
        if (run.name, run.asked_by, run.slot, run.started, run.host) != facts:
            return False
        if who and self.asked is not None:
            between = range(self.asked + 1, read_minute(at) + 1)
            is_over = any(self.model.is_slot(self.name, minute) for minute in between)
            if is_over or read_minute(at) < self.asked:
                return False
        return ending == ("failed" if run.exit_code else "succeeded")

    @claim(r"TIME (?:was missed|did not start|has not started|was skipped|is skipped)")
    def did_not_run(self, _):
        # The first sentence of a task on every server is about one of them.
        return not self.runs() or (not self.host and self.is_on_every_server(self.slot))

    @claim(r"TIME (?:was missed: (?!a change)|did not start, and|has not started: no tick has cl)")
    def was_a_slot(self, _):
        return self.model.may_be_slot(self.name, self.slot)

    @claim(r"a change of its schedule moved it into the past")
    def moved(self):
        return self.was_moved(self.slot)

    @claim(r"(skipped|does not run): (disabled|paused|maintenance)\D*? by (\w+)")
    def switched_off(self, how, kind, who):
        (switch,) = (each for each in self.model.switches if each.who == who)
        times, known = [time_of(self.model.now, 50)], []
        if how == "skipped":
            times = [time_of(self.slot), *(time_of(t.minute, 1) for t in self.late_ticks())]
            known = self.definitions() if self.slot <= self.model.now else []
        is_on = any(switch.start <= at and (not switch.end or at < switch.end) for at in times)
        is_exempt = kind == "paused" and known and all("paused" in str(d.extra) for d in known)
        return is_on and not is_exempt and switch.kind == kind and switch.task in (None, self.name)

    @claim(r"by (\w+) \(from TIME until (?:TIME|further notice)\)")
    def switch_times(self, who, start, end):
        times = [(each.start, each.end) for each in self.model.switches if each.who == who]
        return times == [(read_time(start), end and read_time(end))]

    @claim(r"^That has ended since")
    def switch_ended(self):
        return "further notice" not in self.answer["sentence"]

    @claim(r"(was skipped|is skipped|will be skipped|does not run): (runs only|invalid|its when)")
    def skipped_by_code(self, how, words):
        cause = {"runs only": "environment", "its when": "condition"}.get(words, words)
        known = self.definitions() if how in ("was skipped", "is skipped") else [self.here]
        return any(each and EXTRAS.get(each.extra) == cause for each in known)

    @claim(r"^That was decided later")
    def decided_later(self):
        return any(each.extra == "catch_up()" for each in self.definitions())

    @claim(r"^The tick on (\S+) decided this")
    def decided(self, host):
        return any(minute >= self.slot for minute in self.minutes_of(host))

    @claim(r"its define function app\.(\w+) raised (\w+)(?: on (\S+))?\.")
    def define_raised(self, definer, error, host):
        model = self.model
        ours = any(
            t.tasks[self.name].definer == definer for t in model.ticks if self.name in t.tasks
        )
        ours = ours or self.here.definer == definer
        if not host:
            return ours and model.raises == error
        is_now = self.slot is None or self.slot > model.now or self.asked is None
        minutes = [self.slot, *(range(model.now - 2, model.now + 1) if is_now else ())]
        return ours and any(
            (t.host, t.raised) == (host, error) for t in model.ticks if t.minute in minutes
        )

    @claim(r"^The define function app\.data raised (\w+)")
    def define_raises_here(self, error):
        return self.model.raises == error

    @claim(r": the app did not load on (\S+), where the tick ended with exit code 2")
    def did_not_load(self, host):
        model = self.model
        is_now = self.slot is None or self.slot > model.now or self.asked is None
        minutes = [self.slot, *(range(model.now - 2, model.now + 1) if is_now else ())]
        return any((host, minute) in model.failed_under_work for minute in minutes)

    @claim(
        r"^(?:At|From) TIME(?: to TIME)?, "
        r"the (?:define .* raised (\w+)|app did not load) on (web-\d)"
    )
    def failed_throughout(self, first, last, error, host):
        minutes = range(read_minute(first), read_minute(last or first) + 1)
        raised = {(t.host, t.minute) for t in self.model.ticks if t.raised == error}
        failed = raised if error else self.model.failed_under_work
        return all((host, minute) in failed for minute in minutes)

    @claim(r"^No tick is recorded in that minute(?: on (web-\d))?")
    def no_tick(self, host):
        return self.slot not in self.minutes_of(host)

    @claim(r"^No tick is recorded that far back")
    def ticks_forgotten(self):
        return sum(minute > self.slot for minute in self.minutes_of()) >= 30

    @claim(r"^A tick is recorded in that minute, on (\S+)(?: and (\S+))?\.")
    def ticked(self, *hosts):
        return all(self.slot in self.minutes_of(host) for host in hosts if host)

    @claim(r"^The last tick on (web-\d)(?: and (web-\d))? had other tasks than this code")
    def other_tasks(self, *hosts):
        def slots(tasks):
            return {n: (d.timing, d.extra == "on_every_server()") for n, d in tasks.items()}

        model, last = self.model, {tick.host: tick for tick in self.model.ticks}
        here = slots(model.visible(model.code)), bool(model.raises)
        return all((slots(last[h].tasks), bool(last[h].raised)) != here for h in hosts if h)

    @claim(r"the last tick was on (\S+) at TIME")
    def last_tick(self, host, at):
        return read_minute(at) == self.minutes_of(host)[-1]

    @claim(r"no recent tick is recorded; the last tick was on \S+ at TIME")
    def ticks_stopped(self, at):
        return self.model.now - read_minute(at) >= 2

    @claim(r"TIME (?:did not start|has not started): no recent tick .* at TIME")
    def stopped_before(self, _, at):
        return read_minute(at) < self.slot

    @claim(r"no tick is recorded for the environment")
    def never_ticked(self):
        return not self.minutes_of(self.host)

    @claim(r"three ticks on record are at least (\d+) min apart; the last tick was on (\S+)")
    def ticks_rare(self, gap, host):
        # Of all hosts, or of that one for a task on every server.
        lasts = (self.minutes_of(each)[-3:] for each in (None, host))
        return any(len(m) == 3 and min(m[1] - m[0], m[2] - m[1]) >= int(gap) for m in lasts)

    @claim(r"^The record of TIME has been pruned|: The record of TIME has been pruned")
    def pruned(self, *times):
        slot = read_minute(times[0] or times[1])
        return slot < (self.model.pruned_at or 0) and self.model.may_be_slot(self.name, slot)

    @claim(r"TIME was not one of its slots: .* took it up at TIME")
    def not_then(self, _, since):
        taken_up = [t.tasks.get(self.name) for t in self.model.ticks_at(read_minute(since))]
        was_taken_up = any(each and each.timing == self.here.timing for each in taken_up)
        return was_taken_up and not self.model.is_slot(self.name, self.slot)

    @claim(r"no tick is recorded that had this task with this schedule then")
    def not_registered(self):
        then = self.model.certain(self.name, self.slot)
        return not then or not all(each and each.timing == self.here.timing for each in then)

    @claim(r"It (?:is|was) not due at TIME")
    def not_due(self, at):
        minute = read_minute(at)
        if minute > self.model.now:
            return not (self.here and self.here.timing.has(minute))
        return not self.model.is_slot(self.name, minute)

    @claim(r"not due at TIME.* nearest slots? (?:are|is) TIME(?: and TIME)?")
    def nearest(self, at, *slots):
        model, at, minutes = self.model, read_minute(at), [read_minute(s) for s in slots if s]
        if not any(self.name in tick.tasks for tick in model.ticks):
            return all(self.here.timing.has(minute) for minute in minutes)
        passed_over = set(range(min(at, *minutes), min(max(at, *minutes), model.now))) - {*minutes}
        return not any(model.is_slot(self.name, minute) for minute in passed_over) and all(
            self.here.timing.has(m) if m > model.now else model.may_be_slot(self.name, m)
            for m in minutes
        )

    @claim(r"^The same goes for (\d+) slots in a row, from TIME to TIME")
    def folded(self, count, first, last):
        minutes = range(read_minute(first), read_minute(last) + 1)
        is_split = any(map(self.is_on_every_server, minutes))
        least = 0 if is_split else sum(self.model.is_slot(self.name, minute) for minute in minutes)
        if not is_split and any(self.model.runs_of(self.name, minute) for minute in minutes):
            return False
        return least <= int(count) <= sum(map(self.had_slot, minutes))

    @claim(r"^Its schedule(?: in this code)?: (.*)\.")
    def schedule_here(self, words):
        return self.here.timing.words == words

    @claim(r"^On record for that time is the schedule: (.*)\.")
    def schedule_then(self, words):
        at = self.model.now if self.about is None else self.about
        had = (t.tasks.get(self.name) for t in self.model.ticks if t.minute <= at)
        return any(each and each.timing.words == words for each in had)

    @claim(r"This code does not define it|^It is absent")
    def absent(self):
        return self.here is None

    @claim(r"^Ticks have not had it since TIME")
    def gone_since(self, at):
        return not any(self.name in t.tasks for t in self.model.ticks if t.minute > read_minute(at))

    @claim(r"it runs only on demand")
    def on_demand(self):
        return not self.here.timing.every

    @claim(r"TIME (?:is still to come|may not start|will be skipped)")
    def upcoming(self, _):
        return self.slot > self.model.now and self.here.timing.has(self.slot)

    @claim(r"^No tick claims it after TIME")
    def closes(self, at):
        return read_minute(at) == self.slot + CLAIM_MINUTES > self.model.now

    @claim(r"(?:one server only, and this|^This) is (web-\d)\.")
    def this_host(self, host):
        return host == "web-1"

    @claim(r"^The cause is not recorded\. Possible|^This code may be newer")
    def claims_nothing(self):
        return True

    @claim(r"was down|has stopped|never ticked|hunter2")
    def never_known(self):
        """No record can show the first three, and the last is a secret."""
        return False
