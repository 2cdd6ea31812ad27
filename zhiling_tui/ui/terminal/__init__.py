"""The terminal as a device at the far end of a slow link. Nothing in here knows Textual."""
