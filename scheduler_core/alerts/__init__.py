"""Alerts to SCHEDULE_NOTIFY: one for each change of a task's state, whichever host sees it."""
