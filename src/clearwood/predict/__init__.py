"""Plain routing, and the fast paths that are tested against it."""
