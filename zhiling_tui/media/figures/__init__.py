"""Figures that scripts draw. `artists` and `sitecustomize` run in the script's own Python, 3.7 or newer."""
