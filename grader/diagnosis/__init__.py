"""Finding out why a function failed, and where. Nothing here awards points."""
