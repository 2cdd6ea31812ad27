"""Instructions that the user and the project give to agents: AGENTS.md and skills."""
