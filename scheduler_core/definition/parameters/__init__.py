"""Parameters: the arguments or options of a task that a request may set."""
