"""Outside services: queues, notifications, mail, pings and crontab."""
