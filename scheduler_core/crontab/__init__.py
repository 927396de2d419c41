"""Tickboard's own crontab line, and the importer of other crontabs."""
