"""The prompt, and what stands around it."""
