"""Hook points: their specs, how their hooks are called, and how the answers are merged."""
