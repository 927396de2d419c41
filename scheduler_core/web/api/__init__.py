"""The JSON API, the metrics and the health URL, with one module for each resource."""
