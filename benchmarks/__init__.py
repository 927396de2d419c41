"""Whole processes, timed beside Laravel and across sizes. `make bench` runs them."""
