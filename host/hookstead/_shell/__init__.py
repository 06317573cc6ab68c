"""Static analysis of a shell command: lists the operations it would perform. Nothing is run."""
