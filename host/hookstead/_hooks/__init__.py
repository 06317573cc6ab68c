"""Plugins: their specs, discovery and order, and how their answers are merged."""
