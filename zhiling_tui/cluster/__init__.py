"""Jobs on a cluster: submitting them, following them, and finding them again."""
