"""The exact grower."""
