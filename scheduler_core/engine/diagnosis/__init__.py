"""The parts of `why` and `doctor`."""
