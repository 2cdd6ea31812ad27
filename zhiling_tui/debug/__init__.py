"""Debug rounds: the hooks in the code, the logs that they write, and cleaning up after them."""
