"""Giving each run a fork of the booted app, where that behaves as a fresh interpreter would."""
