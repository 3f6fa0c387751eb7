"""Scores and cross-validation."""
