"""Settings files, the environment and trust."""
