"""Frozen values that every other layer speaks in. This layer imports no other."""
