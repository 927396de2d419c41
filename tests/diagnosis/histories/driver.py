"""Lives through one random history with real ticks, and judges what `why` says of it.

It runs in a project's folder: `python -m tests.diagnosis.histories.driver SEED MINUTES`.
"""

import json
import os
import subprocess
import sys
from collections import Counter
from datetime import datetime, timedelta
from pathlib import Path
from random import Random

from scheduler_core.access.tokens import add_token
from scheduler_core.actions.run_now import run_in_foreground
from scheduler_core.actions.switch_verbs import TURNS_OFF, VERBS
from scheduler_core.actions.switches import set_switch
from scheduler_core.runner.steps import Reporter
from scheduler_core.scheduling.failed_ticks import FailedTicks
from scheduler_core.scheduling.retention import prune_all
from scheduler_core.scheduling.tick import run_tick
from scheduler_core.store.models import Actor
from tests.diagnosis.histories.judge import Judge
from tests.diagnosis.histories.model import (
    EXTRAS,
    START,
    TIMINGS,
    Definition,
    Execution,
    Model,
    Switch,
    Tick,
    time_of,
)
from tests.support.dashboard import LET_IN, Client, text_of
from tests.support.project import BIN

APP = (
    LET_IN
    + """
import json
if (HERE / "broken").exists():
    raise ImportError("a bad deploy")

def add_tasks(definer):
    code = json.loads((HERE / "code.json").read_text())
    if definer == "data" and code["raises"]:
        raise eval(code["raises"])("hunter2")
    for name, (chain, its_definer, exit_code) in code["tasks"].items():
        if its_definer == definer:
            line = f"$SCHEDULE_RUN_ID,{name},$SCHEDULE_SLOT,$SCHEDULE_HOST,{exit_code}"
            task = schedule.exec(f"echo {line} >> ledger; exit {exit_code}").name(name)
            eval(f"task.{chain}")

@schedule.define
def steady(schedule):
    add_tasks("steady")

@schedule.define
def data(schedule):
    add_tasks("data")
"""
)
NAMES = {"alpha": "steady", "beta": "steady", "gamma": "data", "delta": "data"}
HOSTS = ("web-1", "web-2")
# Of the questions, every so many also go to the page and the CLI.
COMPARED_EVERY = int(os.environ.get("WHY_COMPARED_EVERY", 12))


class History:
    def __init__(self, app, seed):
        self.random = Random(seed)
        self.state = app.extensions["scheduler"]
        self.clock = self.state.scheduler.clock
        self.model = Model(code={name: self.definition(name) for name in NAMES})
        self.hosts = HOSTS[: 1 + seed % 2]
        self.prunes = seed % 4 >= 2
        # Until which minute each host does not tick, and why; and until which it has older code.
        self.trouble, self.behind = {}, {}
        self.has_failed_for_real = False
        self.told, self.false = Counter(), []
        self.move_to(0, 0)
        self.load(HOSTS[0], self.model.code)
        self.client = Client(app)
        token = add_token(self.client.engine, "judge", "viewer", Actor("ops", "cli"))
        self.bearer = {"Authorization": f"Bearer {token}"}

    def definition(self, name):
        random = self.random
        extra = random.choice(list(EXTRAS)) if random.random() < 0.5 else None
        return Definition(random.choice(TIMINGS), extra, NAMES[name], random.choice([0, 0, 0, 3]))

    def move_to(self, minute, second):
        self.model.now = minute
        self.clock.set(time_of(minute, second), until=time_of(minute, second))

    def load(self, host, code):
        """A new engine, as a new process on this host has it."""
        os.environ["SCHEDULE_HOST"] = host
        tasks = {}
        for name, each in code.items():
            self.model.timings.setdefault(name, set()).add(each.timing)
            chain = ".".join(filter(None, [each.timing.source, each.extra]))
            tasks[name] = chain, each.definer, each.exit_code
        Path("code.json").write_text(json.dumps({"tasks": tasks, "raises": self.model.raises}))
        return self.state.new_engine()

    def live(self, minutes):
        events = {
            self.deploy: 0.16,
            self.switch: 0.08,
            self.start_trouble: 0.09,
            self.break_or_repair_define: 0.07,
            self.test_run: 0.2,
            self.prune: 0.03 * self.prunes,
        }
        self.earlier_code = []
        for minute in range(minutes):
            self.move_to(minute, 1)
            for host in self.random.sample(self.hosts, len(self.hosts)):
                self.tick(host)
            for second, (event, chance) in enumerate(events.items(), 20):
                if self.random.random() < chance:
                    self.move_to(minute, second)
                    event()
            if self.random.random() < 0.08:
                self.ask_about(range(max(minute - 8, 0), minute + 2))
        self.ask_about(range(-3, minutes + 2))

    def tick(self, host):
        model = self.model
        until, kind = self.trouble.get(host, (0, None))
        if model.now < until:
            self.fail_to_tick(host, kind)
            return
        until, old = self.behind.get(host, (0, None))
        code = old if model.now < until else model.code
        engine = self.load(host, code)
        run_tick(engine, Reporter(), started=engine.clock.now())
        engine.store.close()
        model.ticks.append(Tick(host, model.now, model.visible(code), model.raises))
        self.read_ledger()

    def fail_to_tick(self, host, kind):
        if kind == "import under work":
            failed = FailedTicks(self.load(host, self.model.code))
            failed.add(host, time_of(self.model.now), "ended with exit code 2")
            failed.finish()
            self.model.failed_under_work.add((host, self.model.now))
        elif kind == "import under cron" and not self.has_failed_for_real:
            self.has_failed_for_real = True
            Path("broken").touch()
            tick = subprocess.run([BIN / "flask", "schedule", "run"], capture_output=True)
            assert b"a bad deploy" in tick.stderr
            Path("broken").unlink()

    def read_ledger(self, asked_by=None):
        lines = Path("ledger").read_text().splitlines() if Path("ledger").exists() else []
        for line in lines[len(self.model.executions) :]:
            run_id, name, slot, host, code = line.split(",")
            slot = "" if asked_by else slot
            minute = (
                (datetime.fromisoformat(slot) - START) // timedelta(minutes=1) if slot else None
            )
            self.model.executions.append(
                Execution(int(run_id), name, minute, host, int(code), self.clock.now(), asked_by)
            )

    def deploy(self):
        random, old = self.random, self.model.code
        name, roll = random.choice(list(NAMES)), random.random()
        if roll < 0.3 and self.earlier_code:
            new = random.choice(self.earlier_code[-2:])
        elif roll < 0.45:
            new = {other: each for other, each in old.items() if other != name}
        elif roll < 0.65 and name in old:
            new = old | {name: self.definition(name)._replace(timing=old[name].timing)}
        else:
            new = old | {name: self.definition(name)}
        self.earlier_code.append(old)
        self.model.code = new
        if len(self.hosts) > 1 and random.random() < 0.4:
            self.behind[random.choice(self.hosts)] = self.model.now + random.randint(2, 9), old

    def start_trouble(self):
        random = self.random
        kind = random.choice(["no cron", "import under cron", "import under work"])
        until = self.model.now + random.randint(2, 16)
        for host in self.hosts if random.random() < 0.7 else [random.choice(self.hosts)]:
            self.trouble[host] = until, kind

    def break_or_repair_define(self):
        broken = self.random.choice(["KeyError", "OSError"])
        self.model.raises = None if self.model.raises else broken

    def switch(self):
        model, now, who = self.model, self.clock.now(), f"user{self.model.now}"
        engine, actor = self.load(HOSTS[0], model.code), Actor(who, "cli")
        if model.switches and (last := model.switches[-1]).end is None:
            set_switch(engine, TURNS_OFF[last.kind], actor, last.task)
            model.switches[-1] = last._replace(end=now)
        elif names := list(model.visible(model.code)):
            verb = VERBS[self.random.choice(["disable", "pause", "down"])]
            task = self.random.choice(names) if verb.takes_name else None
            set_switch(engine, verb, actor, task)
            model.switches.append(Switch(verb.kind, task, who, now, None))
        engine.store.close()

    def test_run(self):
        tasks, who = self.model.visible(self.model.code), f"user{self.model.now}"
        if valid := [name for name, each in tasks.items() if EXTRAS.get(each.extra) != "invalid"]:
            engine = self.load(self.random.choice(self.hosts), self.model.code)
            run_in_foreground(engine, self.random.choice(valid), Actor(who, "cli"), Reporter(), len)
            engine.store.close()
            self.read_ledger(who)

    def prune(self):
        os.environ["SCHEDULE_KEEP_RUNS"] = "6"
        engine = self.load(HOSTS[0], self.model.code)
        del os.environ["SCHEDULE_KEEP_RUNS"]
        prune_all(engine)
        engine.store.close()
        self.model.pruned_at = self.model.now

    def ask_about(self, minutes):
        model = self.model
        self.move_to(model.now, 50)
        self.load(HOSTS[0], model.code)
        self.client.engine.reread_tasks()
        for name in NAMES:
            if name in model.visible(model.code) or any(name in t.tasks for t in model.ticks):
                timings = model.timings[name]
                # Every slot of every timing that it has had, and some other minutes.
                asked = [m for m in minutes if m % 7 == 1 or any(t.has(m) for t in timings)]
                for minute in (*asked, None):
                    self.ask(name, minute)

    def ask(self, name, minute):
        at = {} if minute is None else {"at": time_of(minute).isoformat()}
        response = self.client.get("/api/why", self.bearer, name=name, **at)
        assert response.status_code == 200, (name, minute, response.text)
        answer = response.json
        self.told[answer["cause"]] += 1
        false = Judge(self.model, name, minute, answer).false_claims()
        if self.told.total() % COMPARED_EVERY == 0:
            false += self.differences(name, at, answer)
        if false:
            lines = "\n    ".join([answer["sentence"], *answer["evidence"]])
            question = f"{name} at {minute}, asked at {self.model.now}"
            self.false.append(f"{question}: {false}\n  {answer['cause']}: {lines}")

    def differences(self, name, at, answer):
        arguments = ["schedule", "why", name, "--json", *(["--at", at["at"]] if at else [])]
        printed = self.client.app.test_cli_runner().invoke(args=arguments).stdout
        found = [] if json.loads(printed) == [answer] else [f"the CLI says {printed}"]
        page = self.client.get("/task", name=name, **at)
        # With no time, the page of a removed task is the list of its runs.
        if at or answer["cause"] != "removed":
            lines = [answer["sentence"], *answer["evidence"], (answer["fix"] or {}).get("advice")]
            if " ".join(filter(None, lines)).replace("`", "") not in text_of(page):
                found.append("the page differs")
        return found


if __name__ == "__main__":
    from app import app

    history = History(app, int(sys.argv[1]))
    history.live(int(sys.argv[2]))
    print(json.dumps({"told": history.told, "false": history.false}))
