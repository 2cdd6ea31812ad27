"""Events, their log, and the state that derives from it."""
