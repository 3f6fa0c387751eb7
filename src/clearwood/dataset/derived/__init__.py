"""Features that a model computes from its inputs: their formulas."""
