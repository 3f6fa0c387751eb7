"""The arithmetic behind a model."""
