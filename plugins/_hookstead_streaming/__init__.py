"""What the HTTP model providers share. It is private, and no plugin itself.

Every start of the command line imports `settings`, so that module stays light.
"""
