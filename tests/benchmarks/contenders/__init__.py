"""Each framework's side of the turn. A peer runs as a worker, in its own environment."""
