"""The tick: which slots are due, whether each runs or is skipped, and which were missed."""
