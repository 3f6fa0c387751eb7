"""A diagram as SVG, PNG or DOT."""
