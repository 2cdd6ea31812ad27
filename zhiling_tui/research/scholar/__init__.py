"""Finding papers in the public indexes, and describing them in BibTeX."""
