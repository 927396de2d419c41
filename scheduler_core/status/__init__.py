"""What an operator sees in the CLI, the dashboard and the API."""
