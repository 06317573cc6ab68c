"""Runs the engine's actions: the `Host`, its threads, executors and schedulers."""
