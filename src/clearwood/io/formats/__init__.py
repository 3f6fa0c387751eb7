"""Each file format, read as cells of text or typed columns."""
