"""The `why` and `doctor` commands."""
