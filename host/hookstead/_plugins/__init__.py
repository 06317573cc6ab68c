"""Finding, configuring, trusting and loading plugins."""
