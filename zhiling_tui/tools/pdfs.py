"""Converting PDFs."""
