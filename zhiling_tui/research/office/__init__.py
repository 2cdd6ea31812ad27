"""Reading Word, PowerPoint and Excel files as text."""
