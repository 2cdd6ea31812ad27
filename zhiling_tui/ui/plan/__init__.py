"""The plan panel and the plan reader."""
