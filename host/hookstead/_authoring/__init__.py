"""What an author builds: agents, capabilities, tools and client adapters."""
