"""Cron expressions, slots and time windows. Pure: no I/O and no clock."""
