"""A session's process, and the client that talks to it."""
