"""The plugins, in agents of other Python frameworks. Each framework has a module here."""
