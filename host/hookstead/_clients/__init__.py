"""What all coding clients share: serving a request, planning an install, and a dry run."""
