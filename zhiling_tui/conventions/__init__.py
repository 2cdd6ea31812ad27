"""What the wider ecosystem has agreed on: AGENTS.md, skills and MCP servers."""
