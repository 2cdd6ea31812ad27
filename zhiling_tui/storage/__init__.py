"""The state folder as a whole: measuring it, cleaning it, and following a project that has moved."""
