"""Plan files: reading, writing and updating them in place."""
