"""The peers' sides of the turn. Each runs as a worker, in its own environment."""
