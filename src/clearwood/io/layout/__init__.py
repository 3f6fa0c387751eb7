"""Finding the table among a file's titles, headers and totals."""
