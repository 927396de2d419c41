"""What an operator can do from the CLI, the dashboard or the API. Each action is logged."""
