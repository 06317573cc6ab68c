"""How a daemon starts, hands over to a successor, and stops."""
