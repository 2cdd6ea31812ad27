"""Finding sources, saving them, and checking citations."""
