"""Alerts: one for each change of a task's state, whichever server sees it."""
