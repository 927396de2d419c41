"""Crontabs: reading one, and writing its jobs as Python."""
