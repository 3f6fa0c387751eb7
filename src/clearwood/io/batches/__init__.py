"""Reading files that are too large to hold."""
