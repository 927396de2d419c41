"""The part of the application that asks for runs, and the tasks that it asks for.

Each request has a name, which its runs get as a parameter. The ledger has it before it is made,
and its answer afterwards. One without an answer may or may not have been stored.
"""

import json
import traceback
from contextlib import suppress
from datetime import UTC, datetime
from itertools import count
from random import Random

from flask import current_app

from scheduler_core import current_run
from scheduler_core.errors import StoreError

BACKFILLED = ("billing", "extract", "summary")


def define_requested(schedule, worker):
    def perform(request: str = "", *, longest=0, fails=False):
        name, slot = current_run.name, current_run.slot.isoformat()
        if request:
            worker.write("requested", request, name, slot, worker.host, worker.true_time())
            # Without a lock, only the slots of backfills have to keep apart.
            is_in_turn = name == "billing" or current_run.trigger == "backfill"
            with worker.alive(name if name == "billing" else f"{name}-backfill", is_in_turn):
                worker.stay_until(worker.true_time() + Random(request + slot).uniform(0, longest))
        elif longest:
            # Brief, so that a skip for the lock cannot be put down to the slot before.
            worker.work(longest // 8, keeps_apart=name == "billing")
        else:
            worker.start()
        if fails and current_run.slot.minute % (10 if request else 4) == 2:
            raise SystemExit(1)
        worker.write("done", name, slot)

    def add(name, how=schedule.call, **options):
        return how(perform, **options).name(name).parameters("request")

    def ask():
        worker.start()
        if not worker.is_finishing:
            try:
                with worker.alive("asker", keeps_apart=False):
                    Asker(schedule, worker).ask()
            except Exception:
                with (worker.folder / "errors").open("a") as errors:
                    traceback.print_exc(file=errors)

    # Two, so that the same backfill is asked for at the same time.
    for number in range(2):
        schedule.call(ask).name(f"asker-{number}").every_minute()
    add("billing", longest=50).every_minute().without_overlapping()
    add("reminder", longest=10).on_demand()
    add("reminder-job", schedule.job).on_demand()
    add("extract", longest=40, fails=True).every_two_minutes()
    add("load").depends_on("extract")
    add("summary").every_minute().depends_on("extract")
    add("publish").every_three_minutes().depends_on("load", "summary")


class Asker:
    def __init__(self, schedule, worker):
        self._schedule, self._worker = schedule, worker
        own = f"{current_run.name}@{current_run.slot:%H:%M}"
        self._names = (f"{own}/{number}" for number in count())
        self._random = Random(own)
        self._keys = worker.folder / "keys"

    def ask(self):
        random = self._random
        # The slots of this run's own clock may be hours ahead.
        minute = int(self._worker.true_time() + 20) // 60
        task = BACKFILLED[minute % 3]
        # Slots from before the round, or the latest, some of which are live or still owed.
        last = minute - (120 if task == "billing" and minute % 2 == 0 else 0)
        queued = [self._backfill(task, last - (2 if task == "billing" else 5), last) for _ in "12"]
        for path in self._keys.iterdir():
            # Whoever removes the file has the key, so each is used once more at most.
            with suppress(FileNotFoundError):
                path.unlink()
                self._withdraw(path.name)
        self._run_later(self._any_task(), random.uniform(-30, 30))
        self._run_later("reminder", random.uniform(-30, 90))
        # One is withdrawn long before its time, and the next asker races with the other's start.
        self._withdraw(self._run_later("reminder", random.uniform(60, 120), has_key=True))
        if key := self._run_later(self._any_task(), random.uniform(0, 70), has_key=True):
            (self._keys / key).touch()
        if queued[0] and random.random() < 0.2:
            self._worker.stay_until(self._worker.true_time() + random.uniform(0, 60))
            self._cancel_backfill(*queued[0])

    def _any_task(self):
        """Seldom a job, since a lone one boots the app on its worker."""
        return self._random.choices(["billing", "reminder", "reminder-job"], [4, 5, 1])[0]

    def _withdraw(self, key):
        if key and self._random.random() < 0.5:
            self._request("cancel", lambda _: self._schedule.cancel(key), key=key)
        elif key:
            self._run_later("reminder", self._random.uniform(0, 60), key=key)

    def _run_later(self, task, delay, *, has_key=False, key=None):
        """Returns the key, if it was accepted."""
        due = int(self._worker.true_time() + delay)
        key = next(self._names).replace("/", "-") if has_key else key

        def call(name):
            at = datetime.fromtimestamp(due, UTC)
            return self._schedule.run_later(task, at, {"request": name}, key).id

        return self._request("one_off", call, task=task, due=due, key=key)[1] and key

    def _backfill(self, task, *minutes):
        """Returns the request's name and the backfill's number, if it queued any slot."""
        first, last = (datetime.fromtimestamp(each * 60, UTC).isoformat() for each in minutes)

        def call(name):
            options = "--from", first, "--to", last, "--param", f"request={name}", "--json"
            return json.loads(self._command("backfill", task, *options))

        name, slots = self._request("backfill", call, task=task)
        return (name, slots[0]["backfill"]) if slots else None

    def _cancel_backfill(self, name, number):
        def call(_):
            return self._command("cancel", "--backfill", str(number), refusal="has ended")

        self._request("cancel_backfill", call, key=name)

    def _request(self, kind, call, **details):
        name, answer, worker = next(self._names), None, self._worker
        worker.write("asking", name, kind, details)
        with suppress(StoreError):
            answer = call(name)
            worker.write("answer", name, answer, worker.true_time())
        return name, answer

    def _command(self, *arguments, refusal=None):
        runner = current_app.test_cli_runner()
        result = runner.invoke(args=["schedule", *arguments], catch_exceptions=False)
        if "Cannot use the database" in result.output:
            raise StoreError(result.output)
        assert not result.exit_code or (refusal and refusal in result.output), result.output
        # With `--json`, a summary goes to stderr, which an older click mixes in.
        return result.stdout.rpartition("]")[0] + "]" if "--json" in arguments else result.stdout
