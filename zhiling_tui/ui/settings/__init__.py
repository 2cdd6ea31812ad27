"""The screens that set up a model and edit the settings."""
