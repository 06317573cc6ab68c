"""Installing a package into the environment that hookstead runs from."""
