"""Reading the citations out of a document, and checking each against its source."""
