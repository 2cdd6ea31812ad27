"""The model's file operations on the pending view: read, list, search and edit."""
