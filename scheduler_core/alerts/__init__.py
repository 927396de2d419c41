"""Alerts: one for each change in a task's state, whichever host sees the change.

`rules` decides that an alert is due, and `messages` words it. It waits in the database until
`delivery` sends it, with the help of `grouping`, `size_limits` and `retries`.
"""
