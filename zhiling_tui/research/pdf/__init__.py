"""PDFs as Markdown. Only `child` and what it imports touch the PDF library."""
