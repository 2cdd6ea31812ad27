"""`zhiling demo`: a scratch project, and a script that stands in for the model."""

DEMO_WANTED = -1  # as the workspace's status: play the demo, then open it again
