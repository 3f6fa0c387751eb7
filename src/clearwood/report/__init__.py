"""One HTML page on a model and a table. It holds summaries of the rows, never a row."""
