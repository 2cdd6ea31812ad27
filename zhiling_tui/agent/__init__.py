"""The engine: the turn loop and the model's context."""
