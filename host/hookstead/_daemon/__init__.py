"""The daemon: one long-lived host behind an HTTP API and a private socket for hooks."""
