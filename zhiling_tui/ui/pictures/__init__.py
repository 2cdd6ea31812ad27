"""Pictures in terminal cells."""
