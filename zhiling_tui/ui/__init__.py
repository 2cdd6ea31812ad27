"""The full-screen workspace. The only package that imports Textual."""
