"""Charts as Plotly's figures, for notebooks and the report."""
