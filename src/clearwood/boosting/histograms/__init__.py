"""The histogram grower."""
