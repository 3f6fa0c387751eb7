"""The one tree structure: routing, the readable view and the model file."""
