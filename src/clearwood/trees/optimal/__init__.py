"""The best tree of a given depth, found by trying every one over a few cuts of each feature."""
