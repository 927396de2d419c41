"""Who may use the dashboard and the API: accounts, sessions and tokens."""
