"""Worked steps: the arithmetic of a fit, in words."""
