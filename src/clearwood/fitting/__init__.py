"""The one way from a table to a model, on one machine or on a worker."""
