"""Pruning and shrinkage."""
