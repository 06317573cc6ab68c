"""Reading a shell command, and following it to everything that it would do. Nothing is run."""
