"""The supervisor and the child processes in which tasks, hooks and conditions run."""
