"""What cron, the CLI, the dashboard and the API all call."""
