"""Blinker signals. Each is sent as `signal.send(app, run=run)`, in a child with a time limit."""

from blinker import Namespace

signals = Namespace()

task_starting = signals.signal("task_starting")
task_finished = signals.signal("task_finished")
task_failed = signals.signal("task_failed")
task_skipped = signals.signal("task_skipped")
task_missed = signals.signal("task_missed")
