"""Copying every table from one database into another, for `flask schedule copy-to`."""
