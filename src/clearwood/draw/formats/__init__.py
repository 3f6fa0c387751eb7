"""A sketch as SVG, PNG or DOT."""
