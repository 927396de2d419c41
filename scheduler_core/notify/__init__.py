"""Sending one message: by mail, through Apprise, or as a ping."""
