"""Connecting to PostgreSQL and MySQL with the URL and the driver that an app already has."""
