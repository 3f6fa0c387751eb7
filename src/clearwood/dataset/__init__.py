"""Rows with known targets, encoded for learning or scoring."""
