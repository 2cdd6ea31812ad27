"""Which commands ran on which state of the project, and whether that is still what an apply would leave."""
