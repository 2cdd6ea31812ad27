"""Sources: PDFs, the scholarly indexes, the web, and checking citations."""
