"""Writing reviewed changes to the project, and undoing them."""
