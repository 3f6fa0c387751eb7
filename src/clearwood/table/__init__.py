"""Tables and their columns, from frames and arrays."""
