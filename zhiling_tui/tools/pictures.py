"""Making and showing pictures."""
