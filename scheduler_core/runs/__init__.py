"""A run that exists: ending it, recovering it, and reading its history and output."""
