"""Crontabs: writing one's jobs as Python, and keeping Tickboard's own line in one."""
