"""The changeset as layers of an overlay file system: laying it out, and taking in what a command wrote."""
