"""The operating system around the app: processes, its command line and its release folders."""
