"""Proposing derived features, and learning their formulas from training rows."""
