"""Launching and supervising runs, capturing their output, and their hooks."""
