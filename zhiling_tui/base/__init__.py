"""What every package needs: language, errors, paths, safe files and safe text."""
