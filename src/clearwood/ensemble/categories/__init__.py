"""Trees that were grown on a number for each category, turned into trees on the categories."""
