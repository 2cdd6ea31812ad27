"""The workspace's side panels and their layout."""
