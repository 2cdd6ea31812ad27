"""Running the user's hooks. The lines that debug mode adds to source files are in `debug`."""
