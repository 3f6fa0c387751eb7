"""From a column's values to the numbers that trees test."""
