"""Committing exactly what an apply wrote, and none of the user's own work."""
