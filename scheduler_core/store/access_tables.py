"""The tables of accounts, sessions and login attempts."""
