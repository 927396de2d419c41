"""One module for each part of the dashboard: read the request, call the engine, answer."""
