"""Every command, page, API call and action, at each size of schedule and of history."""

import statistics
from itertools import product

from benchmarks.installation import Installation, Visitor

TASKS = (10, 1000, 10_000)
RUNS = (1000, 1_000_000)
COMMANDS = (
    *("list", "list --json", "upcoming", "test busy", "history", "history busy", "logs busy"),
    *("why busy", "doctor", "disable busy", "enable busy", "pause", "resume", "down", "up"),
    *("stop busy", "clear-cache", "interrupt", "prune", "migrate", "user list", "token list"),
    "crontab show",
)
PAGES = (
    *("/", "/?sort=next", "/?q=task+1", "/task?name=busy", "/runs", "/runs?status=problems"),
    *("/runs/1", "/runs/1/log", "/timeline", "/locks", "/servers", "/queues", "/health"),
    *("/activity", "/accounts", "/healthz", "/metrics", "/api/status", "/api/tasks"),
    *("/api/task?name=busy", "/api/why?name=busy", "/api/doctor", "/api/runs", "/api/runs/1"),
    *("/api/runs?name=busy&status=lost", "/api/runs/1/log", "/api/locks", "/api/activity"),
)
ACTIONS = (
    ("/switch", {"to": "disable", "name": "busy"}),
    ("/locks/clear-stuck", {}),
    ("/api/task/enable", {"name": "busy"}),
    ("/api/pause", {}),
    ("/api/resume", {}),
    ("/api/locks/clear", {}),
)
TEST_RUNS = (("/task/run", {"name": "busy"}), ("/api/task/run", {"name": "seconds"}))


def measure(site):
    times = {
        "run, the first with these tasks": site.first_tick,
        "run": statistics.median(site.next_tick() for _ in range(3)),
    }
    for command in COMMANDS:
        # `doctor` has findings here, and `stop` finds nothing to stop.
        codes = (0, 1) if command.startswith(("doctor", "stop")) else (0,)
        times[command] = site.flask("schedule", *command.split(), codes=codes)[0]
    token = site.flask("schedule", "token", "add", "bench", "--role", "admin")[1].split()[0]
    with site.dashboard() as address:
        visitor = Visitor(address, token)
        for path, fields in (*((page, None) for page in PAGES), *ACTIONS):
            samples = [visitor.request(path, fields) for _ in range(5)]
            times[f"{'GET' if fields is None else 'POST'} {path}"] = statistics.median(samples)
        for path, fields in TEST_RUNS:
            times[f"POST {path}"] = visitor.request(path, fields)
    site.flask("schedule", "interrupt", "--wait")
    times["run, after a month of downtime"] = site.next_tick(30 * 24 * 60)
    return times


def report(folder, server, seed):
    sizes = list(product(TASKS, RUNS))
    columns = [measure(Installation(folder, server, tasks=t, runs=r, seed=seed)) for t, r in sizes]
    print("| ms, for tasks / runs | " + " | ".join(f"{t:,} / {r:,}" for t, r in sizes) + " |")
    print("| --- |" + " --: |" * len(sizes))
    for title in columns[0]:
        print(f"| `{title}` | " + " | ".join(f"{each[title]:,.0f}" for each in columns) + " |")
